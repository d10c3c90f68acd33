"""A packet with a well-formed shim, and its MACs."""

import struct
from dataclasses import dataclass, replace

from passgate.wire.keys import Key, cmac
from passgate.wire.model.frame import flaw, parse_packet
from passgate.wire.model.ip import DF, ENCAPSULATED, HOP_BY_HOP, Packet
from passgate.wire.shim import (
    DEMOTED,
    DESTINATION_MAC_SIZE,
    FULL_PAYLOAD,
    MAY_FRAGMENT,
    Shim,
    slot_size,
)


@dataclass(frozen=True)
class Stamped:
    outer: Packet  # the whole packet, shim included
    shim: Shim
    inner: Packet | None  # in tunnel mode

    @classmethod
    def parse(cls, packet: Packet, protocol: int) -> "Stamped | None":
        """None unless the packet claims a shim that is well formed."""
        if packet.protocol != protocol or packet.is_fragment:
            return None
        shim = Shim.parse(packet.payload)
        if shim is None or shim.next_protocol == protocol:
            return None
        if packet.version == 6 and shim.next_protocol == HOP_BY_HOP:
            return None
        if shim.index > len(shim.slots) and not shim.finished:
            return None
        if not shim.tunnel:
            return None if without_shim(packet, shim).is_hollow else cls(packet, shim, None)
        rest = packet.payload[shim.size :]
        inner = parse_packet(rest, packet.version)
        if shim.next_protocol != ENCAPSULATED[packet.version] or isinstance(inner, str) or flaw(inner):
            return None
        if inner.size != len(rest) or inner.source != packet.source or inner.protocol == protocol:
            return None
        return cls(packet, shim, inner)

    def with_shim(self, shim: Shim) -> "Stamped":
        """`shim` has the size of the present one."""
        outer = Packet(self.outer.header, bytes(shim) + self.outer.payload[shim.size :])
        return Stamped(outer, shim, self.inner)

    def with_flag_d(self) -> "Stamped":
        return self.with_shim(replace(self.shim, flags=self.shim.flags | DEMOTED))

    def transit_mac(self, key: Key, parity: int, previous_as: int) -> bytes:
        message = self.mac_input(parity, previous_as)
        return _mac_field(key, message, parity, slot_size(len(self.shim.slots)))

    def destination_mac(self, key: Key, parity: int) -> bytes:
        message = self.mac_input(parity, None)
        if self.shim.flags & FULL_PAYLOAD:
            message += self._payload()[1]
        return _mac_field(key, message, parity, DESTINATION_MAC_SIZE)

    def mac_input(self, parity: int, previous_as: int | None) -> bytes:
        """The fixed-length input for a verifier of this parity: a destination if there is no previous AS."""
        outer, shim, inner = self.outer, self.shim, self.inner
        protocol, payload = self._payload()
        role = outer.version << 4 | (0x02 if previous_as is None else 0) | parity
        first_block = struct.pack(
            "!BBBBIII",
            shim.first_byte & ~DEMOTED,
            len(shim.slots),
            protocol,
            role,
            shim.nonce,
            shim.sequence,
            previous_as or 0,
        )
        addresses = outer.source.packed + outer.destination.packed
        length = (inner.length_field if inner else outer.length_field - shim.size).to_bytes(2)
        payload_start = payload[:8].ljust(8, b"\0")
        if outer.version == 4:
            header_length = bytes([len((inner or outer).header), 0])
            tail = inner.destination.packed + inner.header[4:8] if inner else bytes(8)
            return first_block + addresses + length + outer.header[4:8] + header_length + payload_start + tail
        fragment = bytes(6)
        if inner and (at := inner.fragment_header) is not None:
            fragment = inner.payload[at + 2 : at + 8]
        tail = inner.destination.packed if inner else b""
        return first_block + addresses + payload_start + length + fragment + tail

    def _payload(self) -> tuple[int, bytes]:
        """The payload's protocol, and the payload."""
        if self.inner is None:
            return self.shim.next_protocol, self.outer.payload[self.shim.size :]
        if (at := self.inner.fragment_header) is not None:
            return self.inner.payload[at], self.inner.payload[at + 8 :]
        return self.inner.protocol, self.inner.payload


def without_shim(packet: Packet, shim: Shim) -> Packet:
    """Undoes shim mode."""
    packet = packet.with_payload(packet.payload[shim.size :]).with_protocol(shim.next_protocol)
    if packet.version == 4 and shim.flags & MAY_FRAGMENT:
        packet = packet.with_fragment_field(packet.fragment_field & ~DF)
    return packet


def _mac_field(key: Key, message: bytes, parity: int, size: int) -> bytes:
    tag = cmac(key.raw, message)
    return bytes([tag[0] & 0x7F | parity << 7]) + tag[1:size]
