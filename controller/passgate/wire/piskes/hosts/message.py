"""What follows an IP header: its ports, its checksum, and the packet that an error quotes."""

from dataclasses import dataclass, replace
from typing import Self

from passgate.wire.model import icmp
from passgate.wire.model.ip import FRAGMENT, NO_NEXT_HEADER, OFFSET, TCP, Packet, checksum, ones_sum, put
from passgate.wire.model.repair import quoted_packet
from passgate.wire.piskes.hosts.datagram import UDP

ABSENT_PORT = 40253

_ECHO_REQUEST = {4: 8, 6: 128}
_ECHO_REPLY = {4: 0, 6: 129}

Places = tuple[int | None, int | None]


@dataclass(frozen=True)
class Message:
    version: int
    protocol: int
    data: bytes
    start: int = 0  # of `data` in the packet's payload

    @classmethod
    def of(cls, packet: Packet) -> Self:
        """The packet may be a quoted one, or a fragment."""
        later = packet.version == 4 and packet.fragment_field & OFFSET
        data = packet.payload[: packet.stated_size - len(packet.header)]
        return cls(packet.version, NO_NEXT_HEADER if later else packet.protocol, data)

    def after(self, size: int, protocol: int) -> Self:
        return replace(self, protocol=protocol, data=self.data[size:], start=self.start + size)

    def past_fragment_header(self) -> Self:
        if self.version == 4 or self.protocol != FRAGMENT or len(self.data) < 8:
            return self
        return self.after(8, NO_NEXT_HEADER if int.from_bytes(self.data[2:4]) >> 3 else self.data[0])

    @property
    def is_icmp(self) -> bool:
        return self.protocol == icmp.PROTOCOL[self.version]

    @property
    def is_error(self) -> bool:
        return len(self.data) >= icmp.HEADER and icmp.is_error(self.version, self.protocol, self.data)

    @property
    def quote(self) -> bytes:
        return self.data[icmp.HEADER :][: icmp.quote_length(self.version, self.data) or None]

    @property
    def quoted(self) -> Packet | None:
        return whole_header(self.quote, self.version) if self.is_error else None

    @property
    def own_ports(self) -> Places:
        """Where in `data` the source and destination ports are."""
        if len(self.data) < 8:
            return None, None
        if self.protocol in (TCP, UDP):
            return 0, 2
        echoes: dict[int, Places] = {
            _ECHO_REQUEST[self.version]: (4, None),
            _ECHO_REPLY[self.version]: (None, 4),
        }
        return echoes.get(self.data[0], (None, None)) if self.is_icmp else (None, None)

    @property
    def flow_ports(self) -> Places:
        """The places of the ports that its carrier takes."""
        if not (quoted := self.quoted):
            return self.own_ports
        inner = Message.of(quoted).past_fragment_header()
        base = icmp.HEADER + len(quoted.header) + inner.start
        source, destination = (None if at is None else base + at for at in inner.own_ports)
        return destination, source

    @property
    def carrier_ports(self) -> tuple[int, int]:
        source, destination = (
            ABSENT_PORT if at is None else int.from_bytes(self.data[at : at + 2]) for at in self.flow_ports
        )
        return source, destination

    @property
    def checksum_place(self) -> int | None:
        at = {TCP: 16, UDP: 6, icmp.PROTOCOL[self.version]: 2}.get(self.protocol)
        return at if at is not None and at + 2 <= len(self.data) else None

    @property
    def well_formed(self) -> bool:
        if self.protocol == UDP:
            return len(self.data) >= 8 and int.from_bytes(self.data[4:6]) == len(self.data)
        return len(self.data) >= (20 if self.protocol == TCP else 8 if self.is_icmp else 0)

    def is_sound_in(self, packet: Packet) -> bool:
        if not self.well_formed:
            return False
        if self.checksum_place is None or (self.protocol == UDP and self.data[6:8] == bytes(2)):
            return True
        return ones_sum(self._pseudo_header(packet) + self.data) == 0xFFFF

    def put_in(self, packet: Packet) -> Packet:
        """As the packet's payload, with a new checksum."""
        data = self.data
        if (at := self.checksum_place) is not None:
            value = checksum(self._pseudo_header(packet) + put(data, at, bytes(2)))
            data = put(data, at, b"\xff\xff" if self.protocol == UDP and value == bytes(2) else value)
        return packet.with_protocol(self.protocol).with_payload(data)

    def _pseudo_header(self, packet: Packet) -> bytes:
        """IPv4's has the same sum as IPv6's layout gives. Its ICMP has none."""
        plain = self.version == 4 and self.is_icmp
        return b"" if plain else packet.pseudo_header(self.protocol, len(self.data))


def whole_header(quote: bytes, version: int) -> Packet | None:
    packet = quoted_packet(quote, version)
    return None if isinstance(packet, str) else packet
