"""The link layer's certificates, and the one-line files that hold them and their keys."""

import re
import struct
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv6Address
from typing import Literal, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

VERSION = 1
ROUTER, DHCP_SERVER, LEASE = 1, 2, 4

_LAYOUT = struct.Struct("!BB6s4s4s4sQQ16s32s64s")
_SIGNATURE_BYTES = 64
_CONTEXT = b"passgate cll 1 certificate"
SIZE = _LAYOUT.size

Kind = Literal["authority", "certificate", "key", "dhcp-master", "dhcp-client"]
_KEY_BYTES = 32
_LINK_LOCAL = IPv6Address("fe80::")

Pool = tuple[IPv4Address, IPv4Address]
"""The first address and the last."""


def parse_mac(text: str) -> bytes:
    if not re.fullmatch(r"[0-9a-fA-F]{2}([:-][0-9a-fA-F]{2}){5}", text):
        raise ValueError(f"{text!r} is not a MAC address, such as 02:00:00:00:00:01")
    return _unicast(bytes.fromhex(re.sub("[:-]", "", text)))


def _unicast(mac: bytes) -> bytes:
    if mac[0] & 1 or not any(mac):
        raise ValueError(f"{mac.hex(':')} is not the MAC address of one host")
    return mac


def address_made_of(mac: bytes, prefix: IPv6Address = _LINK_LOCAL) -> IPv6Address:
    """The one that SLAAC gives the MAC in the prefix's /64, by modified EUI-64."""
    return IPv6Address(prefix.packed[:8] + bytes([mac[0] ^ 2]) + mac[1:3] + b"\xff\xfe" + mac[3:])


@dataclass(frozen=True)
class Certificate:
    mac: bytes
    public_key: bytes
    valid_from: int
    valid_until: int  # exclusive
    address: IPv4Address | None = None  # a base certificate has none
    ipv6: IPv6Address | None = None
    router: bool = False
    pool: Pool | None = None  # a DHCP server's
    lease: bool = False
    signature: bytes = bytes(_SIGNATURE_BYTES)

    def encode(self) -> bytes:
        flags = ROUTER * self.router | DHCP_SERVER * bool(self.pool) | LEASE * self.lease
        addresses = (it.packed if it else b"" for it in (self.address, *(self.pool or (None, None))))
        times = self.valid_from, self.valid_until
        ipv6 = self.ipv6.packed if self.ipv6 else b""
        return _LAYOUT.pack(
            VERSION, flags, self.mac, *addresses, *times, ipv6, self.public_key, self.signature
        )

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Raises ValueError for anything that `encode` would not give."""
        if len(data) != SIZE:
            raise ValueError(f"a certificate has {SIZE} bytes, not {len(data)}")
        version, flags, mac, address, first, last, start, end, ipv6, key, signature = _LAYOUT.unpack(data)
        if version != VERSION:
            raise ValueError(f"the certificate has version {version}, not {VERSION}")
        certificate = cls(
            *(_unicast(mac), key, start, end),
            address=IPv4Address(address) if any(address) else None,
            ipv6=IPv6Address(ipv6) if any(ipv6) else None,
            router=bool(flags & ROUTER),
            pool=(IPv4Address(first), IPv4Address(last)) if flags & DHCP_SERVER else None,
            lease=bool(flags & LEASE),
            signature=signature,
        )
        if certificate.encode() != data:
            raise ValueError("the certificate has unknown flags, or a pool without its flag")
        return certificate

    def signed_by(self, issuer: Ed25519PrivateKey) -> Self:
        return replace(self, signature=issuer.sign(self._signed_part))

    def is_signed_by(self, public_key: bytes) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(public_key).verify(self.signature, self._signed_part)
        except InvalidSignature:
            return False
        return True

    def in_pool(self, address: IPv4Address | None) -> bool:
        return bool(self.pool and address and self.pool[0] <= address <= self.pool[1])

    @property
    def _signed_part(self) -> bytes:
        return _CONTEXT + self.encode()[:-_SIGNATURE_BYTES]


def decode_credential(data: bytes) -> list[Certificate]:
    """A host's own certificate, followed by the DHCP server's if it is a lease."""
    return [Certificate.decode(data[start : start + SIZE]) for start in range(0, len(data), SIZE)]


def is_vouched_for(credential: list[Certificate], authority: bytes) -> bool:
    """Whether the authority stands behind it, at some time."""
    *leases, root = credential
    return (
        not root.lease
        and root.is_signed_by(authority)
        and all(
            it.lease
            and not (it.router or it.pool)
            and root.in_pool(it.address)
            and (not it.ipv6 or it.ipv6 == address_made_of(it.mac, it.ipv6))
            and it.valid_until <= root.valid_until
            and it.is_signed_by(root.public_key)
            for it in leases
        )
    )


def format_line(kind: Kind, data: bytes) -> str:
    return f"passgate-cll-{kind} {VERSION} {data.hex()}\n"


def parse_line(kind: Kind, text: str) -> bytes:
    """Raises a ValueError that quotes nothing, since the text may be a key."""
    name, version, *rest = *text.split(), "", ""
    if name != f"passgate-cll-{kind}":
        raise ValueError(f"is no {kind} file: it does not start with passgate-cll-{kind}")
    if version != str(VERSION):
        raise ValueError(f"is not of version {VERSION}, the only one that this Passgate reads")
    digits = " ".join(rest).strip()
    lengths = (SIZE, 2 * SIZE) if kind == "certificate" else (_KEY_BYTES,)
    if not re.fullmatch(r"([0-9a-fA-F]{2})+", digits) or len(digits) // 2 not in lengths:
        raise ValueError("is damaged: it has too few, too many or wrong hexadecimal digits")
    return bytes.fromhex(digits)
