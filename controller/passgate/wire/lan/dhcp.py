"""DHCP messages as far as the link layer reads them, and the frame in which it carries them.

Scapy has DHCP too, but takes a second to load on every host, and forgives what must be refused here.
"""

import hmac
import struct
from dataclasses import dataclass, replace
from enum import IntEnum
from ipaddress import IPv4Address
from typing import Self

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from passgate.wire.lan.certificate import SIZE, Certificate, decode_credential

FRAME_TYPE = bytes.fromhex("88b50106")  # EtherType, version and kind
IPV4_TYPE = b"\x08\x00"
SERVER_PORT, CLIENT_PORT = 67, 68
BROADCAST_MAC = b"\xff" * 6
NOWHERE, EVERYWHERE = IPv4Address("0.0.0.0"), IPv4Address("255.255.255.255")


class Type(IntEnum):
    DISCOVER, OFFER, REQUEST, DECLINE, ACK, NAK, RELEASE, INFORM = range(1, 9)


class Option(IntEnum):
    PAD, END = 0, 255
    ADDRESS, LEASE_TIME, OVERLOAD, TYPE, SERVER = range(50, 55)
    RENEWAL_TIME, REBINDING_TIME = 58, 59
    CLIENT_ID, RELAY, SUBNET = 61, 82, 118


_IP_AND_UDP = struct.Struct("!BBHHHBBH4s4sHHHH")
_IP_BYTES, _UDP_BYTES = 20, 8
_UDP, _NO_OPTIONS, _FRAGMENT_BITS, _TTL = 17, 0x45, 0x3FFF, 64
_FIXED_BYTES, _SHORTEST_BYTES = 240, 300
_COOKIE = bytes.fromhex("63825363")
_ETHERNET = b"\x01\x06"
# We and the server must not read different values from one message: these come once, with this length.
_SIZES: dict[int, int] = {Option.ADDRESS: 4, Option.LEASE_TIME: 4, Option.TYPE: 1, Option.SERVER: 4}


@dataclass(frozen=True)
class Message:
    """With its IPv4 and UDP headers."""

    source: IPv4Address
    destination: IPv4Address
    fixed: bytes  # BOOTP's fields, and the cookie
    options: tuple[tuple[int, bytes], ...]

    @classmethod
    def decode(cls, packet: bytes) -> Self:
        """Raises ValueError for all but a whole DHCP message about an Ethernet host."""
        if len(packet) < _IP_AND_UDP.size + _FIXED_BYTES:
            raise ValueError("too short")
        first, _, length, _, fragment, _, protocol, _, source, destination, _, port, udp_length, _ = (
            _IP_AND_UDP.unpack_from(packet)
        )
        if (first, protocol, fragment & _FRAGMENT_BITS) != (_NO_OPTIONS, _UDP, 0):
            raise ValueError("not plain, whole UDP")
        if length > len(packet) or udp_length != length - _IP_BYTES:
            raise ValueError("wrong lengths")
        body = packet[_IP_AND_UDP.size : length]
        fixed = body[:_FIXED_BYTES]
        if fixed[236:] != _COOKIE or fixed[1:3] != _ETHERNET:
            raise ValueError("not DHCP for Ethernet")
        if (fixed[0], port) not in ((1, SERVER_PORT), (2, CLIENT_PORT)):
            raise ValueError("the port does not fit the direction")
        message = cls(IPv4Address(source), IPv4Address(destination), fixed, _options(body[_FIXED_BYTES:]))
        if message.option(Option.TYPE) is None:
            raise ValueError("no message type")
        return message

    def encode(self) -> bytes:
        options = b"".join(bytes([code, len(value)]) + value for code, value in self.options)
        body = (self.fixed + options + bytes([Option.END])).ljust(_SHORTEST_BYTES, b"\0")
        ports = (CLIENT_PORT, SERVER_PORT) if self.from_client else (SERVER_PORT, CLIENT_PORT)

        def headers(checksum: int) -> bytes:
            ip = (_NO_OPTIONS, 0, _IP_AND_UDP.size + len(body), 0, 0, _TTL, _UDP, checksum)
            addresses = self.source.packed, self.destination.packed
            return _IP_AND_UDP.pack(*ip, *addresses, *ports, _UDP_BYTES + len(body), 0)

        # A ones' complement sum of 16-bit words is the remainder by 0xffff. UDP's checksum is optional.
        return headers(-int.from_bytes(headers(0)[:_IP_BYTES]) % 0xFFFF) + body

    @property
    def from_client(self) -> bool:
        return self.fixed[0] == 1

    @property
    def type(self) -> int:
        return int.from_bytes(self.option(Option.TYPE) or b"")

    @property
    def client_address(self) -> IPv4Address:
        return IPv4Address(self.fixed[12:16])

    @property
    def given_address(self) -> IPv4Address:
        return IPv4Address(self.fixed[16:20])

    @property
    def relay_address(self) -> IPv4Address:
        return IPv4Address(self.fixed[24:28])

    @property
    def client_mac(self) -> bytes:
        return self.fixed[28:34]

    def option(self, code: int) -> bytes | None:
        return next((value for other, value in self.options if other == code), None)

    def without(self, *codes: int) -> Self:
        return replace(self, options=tuple(it for it in self.options if it[0] not in codes))

    def with_option(self, code: int, value: bytes) -> Self:
        return replace(self, options=(*self.without(code).options, (code, value)))


def _options(data: bytes) -> tuple[tuple[int, bytes], ...]:
    options, seen, at = [], set(), 0
    while at < len(data) and (code := data[at]) != Option.END:
        if code == Option.PAD:
            at += 1
            continue
        if at + 2 > len(data) or (end := at + 2 + data[at + 1]) > len(data):
            raise ValueError("an option runs past the end")
        if code in _SIZES and (code in seen or data[at + 1] != _SIZES[code]):
            raise ValueError("an option is repeated, or has a wrong length")
        seen.add(code)
        options.append((code, data[at + 2 : end]))
        at = end
    return tuple(options)


FROM_CLIENT, FROM_SERVER = 1, 2
_HEADER = struct.Struct("!6s6s4sBBHQ")
_TAG_BYTES = 32
_CERTIFICATE_COUNTS = {FROM_CLIENT: (1,), FROM_SERVER: (0, 2)}


@dataclass(frozen=True)
class Envelope:
    """A frame of kind 6."""

    destination: bytes
    source: bytes
    direction: int
    timestamp: int  # the client's, in Unix nanoseconds. A server repeats that of the message it answers
    certificates: tuple[Certificate, ...]  # a client's base certificate; with an ACK, the lease's credential
    packet: bytes
    tag: bytes = b""

    @classmethod
    def decode(cls, frame: bytes) -> Self:
        """Checks the form, and raises ValueError. Only `is_authentic` says who sent it."""
        start = _HEADER.size + _TAG_BYTES
        if len(frame) < start:
            raise ValueError("too short")
        destination, source, kind, direction, count, length, timestamp = _HEADER.unpack_from(frame)
        middle = start + count * SIZE
        if kind != FRAME_TYPE or count not in _CERTIFICATE_COUNTS.get(direction, ()):
            raise ValueError("an unknown kind or direction")
        if len(frame) < middle + length:
            raise ValueError("cut short")
        certificates = tuple(decode_credential(frame[start:middle]))
        packet, tag = frame[middle : middle + length], frame[_HEADER.size : start]
        return cls(destination, source, direction, timestamp, certificates, packet, tag)

    def seal(self, key: bytes) -> bytes:
        header, rest = self._parts()
        return header + hmac.digest(key, header + rest, "sha256") + rest

    def is_authentic(self, key: bytes) -> bool:
        return hmac.compare_digest(self.tag, hmac.digest(key, b"".join(self._parts()), "sha256"))

    def _parts(self) -> tuple[bytes, bytes]:
        counts = len(self.certificates), len(self.packet)
        header = _HEADER.pack(
            self.destination, self.source, FRAME_TYPE, self.direction, *counts, self.timestamp
        )
        return header, b"".join(it.encode() for it in self.certificates) + self.packet


def master_key(authority_seed: bytes) -> bytes:
    """What the authority gives to DHCP servers."""
    return HKDF(SHA256(), 32, None, b"passgate cll 1 dhcp master").derive(authority_seed)


def client_key(master: bytes, base: Certificate) -> bytes:
    """A server derives it from each message, and so need not be told of new hosts."""
    return HKDF(SHA256(), 32, None, b"passgate cll 1 dhcp client" + base.mac + base.public_key).derive(master)
