"""The payload of an authenticated datagram, and the sealing of its data."""

import hmac
import os
import struct
from dataclasses import dataclass, replace
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from passgate.wire.keys import cmac
from passgate.wire.piskes.hierarchy import Secret

MAGIC = bytes.fromhex("d7504b01")
SIZE = 36
UDP = 17
UDP_HEADER = 8
OVERHEAD = UDP_HEADER + SIZE

OWN = 0x01
TRANSLATED = 0x02
SEALED = 0x04

_GCM_NONCE = 12
SEALING_OVERHEAD = _GCM_NONCE + 16


def udp(source_port: int, destination_port: int, data: bytes) -> bytes:
    """Without a checksum."""
    return struct.pack("!HHHH", source_port, destination_port, UDP_HEADER + len(data), 0) + data


@dataclass(frozen=True)
class Payload:
    flags: int
    protocol: int
    milliseconds: int
    asn: int
    nonce: int
    body: bytes
    mac: bytes = bytes(16)

    @classmethod
    def parse(cls, data: bytes) -> Self | None:
        if len(data) < SIZE or not data.startswith(MAGIC):
            return None
        mac, flags, protocol, time, asn, nonce = struct.unpack_from("!16sBB6sII", data, len(MAGIC))
        return cls(flags, protocol, int.from_bytes(time), asn, nonce, data[SIZE:], mac)

    def __bytes__(self) -> bytes:
        return MAGIC + self.mac + self._fields + self.body

    def signed(self, key: Secret) -> Self:
        return replace(self, mac=cmac(key.raw, self._fields + self.body))

    def is_signed_with(self, key: Secret) -> bool:
        return hmac.compare_digest(self.mac, cmac(key.raw, self._fields + self.body))

    def sealed(self, key: Secret, ports: tuple[int, int], data: bytes) -> Self:
        """With `data` encrypted in a UDP body. It is still to be signed."""
        flagged = replace(self, flags=self.flags | SEALED)
        header = udp(*ports, bytes(len(data) + SEALING_OVERHEAD))[:UDP_HEADER]
        nonce = os.urandom(_GCM_NONCE)
        return replace(flagged, body=header + nonce + flagged._cipher(key).encrypt(nonce, data, header))

    def opened(self, key: Secret) -> bytes | None:
        """The data of a sealed body, if it is sound."""
        header, data = self.body[:UDP_HEADER], self.body[UDP_HEADER:]
        if len(data) < SEALING_OVERHEAD:
            return None
        try:
            return self._cipher(key).decrypt(data[:_GCM_NONCE], data[_GCM_NONCE:], header)
        except InvalidTag:
            return None

    @property
    def _fields(self) -> bytes:
        time = self.milliseconds.to_bytes(6)
        return struct.pack("!BB6sII", self.flags, self.protocol, time, self.asn, self.nonce)

    def _cipher(self, key: Secret) -> AESGCM:
        """A key for this datagram alone, so that no number of datagrams wears one out."""
        return AESGCM(HKDF(hashes.SHA256(), 16, None, b"passgate sealed 1" + self._fields).derive(key.raw))
