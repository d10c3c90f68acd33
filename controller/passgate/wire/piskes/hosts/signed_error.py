"""The object that authenticates a router's ICMP error, and what its MAC covers."""

import hmac
import struct
from dataclasses import dataclass, replace
from typing import Self

from passgate.wire.keys import cmac
from passgate.wire.model import icmp
from passgate.wire.model.ip import Address, Packet, put
from passgate.wire.piskes.hierarchy import Secret
from passgate.wire.piskes.hosts.message import Message, whole_header
from passgate.wire.shim import DEFAULT_PROTOCOL, Shim

HEADER = bytes.fromhex("0028f701")
SIZE = 40
MTU_ALLOWANCE = 256

_FIELDS = struct.Struct("!6sHI4sHH")


@dataclass(frozen=True)
class Subject:
    """The quoted packet, without any Passport shim."""

    destination: Address
    message: Message

    @classmethod
    def of(cls, error: Packet, quote: bytes, shim_protocol: int = DEFAULT_PROTOCOL) -> Self | None:
        if not (quoted := whole_header(quote, error.version)):
            return None
        message = Message.of(quoted)
        if message.protocol == shim_protocol and (shim := Shim.parse(message.data)):
            message = message.after(shim.size, shim.next_protocol)
            if shim.tunnel:
                if not (quoted := whole_header(message.data, error.version)):
                    return None
                message = Message.of(quoted)
        ours = quoted.source == error.destination
        return cls(quoted.destination, message.past_fragment_header()) if ours else None

    @property
    def port(self) -> int:
        at = self.message.own_ports[0]
        return 0 if at is None else int.from_bytes(self.message.data[at : at + 2])

    def cut_to(self, size: int) -> Self:
        return replace(self, message=replace(self.message, data=self.message.data[:size]))


@dataclass(frozen=True)
class Signature:
    milliseconds: int
    nonce: int
    asn: int
    word: bytes
    port: int
    covered: int
    mac: bytes = bytes(16)

    @classmethod
    def find(cls, packet: Packet) -> Self | None:
        if not Message.of(packet).is_error or packet.is_fragment:
            return None
        tail = packet.payload[icmp.HEADER :][-SIZE:]
        if len(tail) < SIZE or not tail.startswith(HEADER):
            return None
        time, nonce, asn, word, port, covered = _FIELDS.unpack(tail[20:])
        return cls(int.from_bytes(time), nonce, asn, word, port, covered, tail[4:20])

    def __bytes__(self) -> bytes:
        return HEADER + self.mac + self._fields

    def made_with(self, key: Secret, error: Packet, subject: Subject) -> Self:
        message = subject.message
        data = message.data
        for at in (message.own_ports[0], message.checksum_place):
            if at is not None:
                data = put(data, at, bytes(2))
        kind = error.payload[:2] + bytes([message.protocol, error.version])
        addresses = error.source.packed + subject.destination.packed
        return replace(self, mac=cmac(key.raw, self._fields + kind + addresses + data))

    def vouches_for(
        self, error: Packet, key: Secret, translated: bool, shim_protocol: int = DEFAULT_PROTOCOL
    ) -> bool:
        """`translated` says that the error has come through a NAT."""
        message = Message.of(error)
        quote = message.quote[: len(message.data) - icmp.HEADER - SIZE]
        subject = Subject.of(error, quote, shim_protocol)
        if not subject or len(subject.message.data) < self.covered or not message.is_sound_in(error):
            return False
        subject = subject.cut_to(self.covered)
        return (
            hmac.compare_digest(self.mac, self.made_with(key, error, subject).mac)
            and (translated or subject.port == self.port)
            and self._allows(error)
        )

    def _allows(self, error: Packet) -> bool:
        word = error.payload[4:8]
        if not icmp.is_too_big(error.version, error.payload):
            return word == self.word
        fall = int.from_bytes(self.word) - int.from_bytes(word)
        return 0 <= fall <= MTU_ALLOWANCE and (error.version == 6 or word[:2] == self.word[:2])

    @property
    def _fields(self) -> bytes:
        time = self.milliseconds.to_bytes(6)
        return _FIELDS.pack(time, self.nonce, self.asn, self.word, self.port, self.covered)
