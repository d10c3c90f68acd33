"""PISKES's keys, derived bit for bit as SCION's DRKey derives them (docs/piskes-formats.md).

    MasterSecret -> SecretValue -> Level1Key -> AsHostKey
                                             -> HostAsKey -> HostHostKey

The *issuer* is the AS whose secret a key comes from, and SCION's "source"; the other AS is the *subject*.
Each level is its own type, and none prints its bytes.
"""

import hashlib
import re
import secrets
import struct
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple, Self

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from passgate.wire.piskes.epochs import Epoch, Schedule

Host = IPv4Address | IPv6Address

KEY_BYTES = 16
MAX_PROTOCOL = 0xFFFF

GENERIC = 0  # every protocol without a secret value of its own hangs under this one
SCMP = 1  # SCION's control messages, and our ICMP errors
# SCION predefines only those two. Ours are far from the numbers that it will give out next.
HOSTS = 65001
DNS = 65053
PREDEFINED = (GENERIC, SCMP, HOSTS, DNS)
PROTOCOL_NAMES = {"generic": GENERIC, "icmp": SCMP, "hosts": HOSTS, "dns": DNS}

_SALT = b"Derive DRKey Key"
_ROUNDS = 1000
_AS_AS, _AS_HOST, _HOST_AS, _HOST_HOST = range(4)
_ADDRESS_TYPES = {4: 0, 6: 3}
_ZERO_IV = modes.CBC(bytes(KEY_BYTES))


def root_protocol(protocol: int) -> int:
    """The protocol whose secret value and first-level keys serve `protocol`."""
    return protocol if protocol in PREDEFINED else GENERIC


def parse_protocol(text: str) -> int:
    if text.lower() in PROTOCOL_NAMES:
        return PROTOCOL_NAMES[text.lower()]
    if re.fullmatch(r"[0-9]{1,5}", text) and int(text) <= MAX_PROTOCOL:
        return int(text)
    raise ValueError(f"{text!r} is not a number up to {MAX_PROTOCOL}, nor one of {', '.join(PROTOCOL_NAMES)}")


def parse_root_protocol(text: str) -> int:
    """Only these can be delegated."""
    if (protocol := parse_protocol(text)) not in PREDEFINED:
        raise ValueError(f"{protocol} has no secret value of its own, as {', '.join(PROTOCOL_NAMES)} have")
    return protocol


def unmapped(host: Host) -> Host:
    """::ffff:192.0.2.1, as a dual-stack socket reports it, is the IPv4 host."""
    return (host.ipv4_mapped or host) if isinstance(host, IPv6Address) else host


def parse_as(text: str) -> int:
    """Decimal, 0x hex, or SCION's ISD-AS. An Internet AS number is itself, which is SCION's ISD 0."""
    if re.fullmatch(r"[0-9]{1,20}|0[xX][0-9a-fA-F]{1,16}", text):
        if (number := int(text, 16 if text[:2].lower() == "0x" else 10)) < 2**64:
            return number
    elif match := re.fullmatch(
        r"([0-9]{1,5})-(?:([0-9]{1,10})|((?:[0-9a-fA-F]{1,4}:){2}[0-9a-fA-F]{1,4}))", text
    ):
        isd, decimal, groups = match.groups()
        number = int(decimal) if decimal else int("".join(it.zfill(4) for it in groups.split(":")), 16)
        if int(isd) < 2**16 and (groups or number < 2**32):
            return int(isd) << 48 | number
    raise ValueError(f"{text!r} is not a 64-bit number, nor of the form 1-ff00:0:112")


def prf(key: bytes, message: bytes) -> bytes:
    """AES-128 CBC-MAC with zero padding. It is safe because an input's first block fixes its length."""
    padded = message + bytes(-len(message) % KEY_BYTES)
    return Cipher(algorithms.AES(key), _ZERO_IV).encryptor().update(padded)[-KEY_BYTES:]


def _address(host: Host) -> bytes:
    host = unmapped(host)
    return bytes([_ADDRESS_TYPES[host.version]]) + host.packed


def _level2_input(kind: int, protocol: int, host: Host) -> bytes:
    named = b"" if protocol in PREDEFINED else struct.pack("!H", protocol)
    return bytes([kind]) + named + _address(host)


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Secret:
    raw: bytes

    def __post_init__(self) -> None:
        if len(self.raw) != KEY_BYTES:
            raise ValueError(f"needs {KEY_BYTES} bytes, not {len(self.raw)}")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and secrets.compare_digest(self.raw, other.raw)

    def __hash__(self) -> int:
        return hash(self.raw)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(redacted)"


class HostHostKey(Secret):
    """Between a host of the issuer and a host of the subject."""


class AsHostKey(Secret):
    """Between the issuer's infrastructure and a host of the subject."""


class HostAsKey(Secret):
    """Between a host of the issuer and the subject's infrastructure."""

    def host_host(self, subject_host: Host) -> HostHostKey:
        return HostHostKey(prf(self.raw, bytes([_HOST_HOST]) + _address(subject_host)))


class Level1Key(Secret):
    """Between two ASes. It must be that of `root_protocol(protocol)`."""

    def as_host(self, protocol: int, subject_host: Host) -> AsHostKey:
        return AsHostKey(prf(self.raw, _level2_input(_AS_HOST, protocol, subject_host)))

    def host_as(self, protocol: int, issuer_host: Host) -> HostAsKey:
        return HostAsKey(prf(self.raw, _level2_input(_HOST_AS, protocol, issuer_host)))

    def host_host(self, protocol: int, issuer_host: Host, subject_host: Host) -> HostHostKey:
        return self.host_as(protocol, issuer_host).host_host(subject_host)


class Level1(NamedTuple):
    """A first-level key, and whose it is."""

    issuer: int
    subject: int
    epoch: Epoch  # the issuer's
    key: Level1Key

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.issuer, self.epoch.end - self.epoch.begin)

    @property
    def validity(self) -> Epoch:
        offset = self.schedule.offset(self.subject)
        return Epoch(self.epoch.begin + offset, self.epoch.end + offset)


class SecretValue(Secret):
    """An AS's secret for one protocol and one epoch."""

    def level1(self, subject: int) -> Level1Key:
        return Level1Key(prf(self.raw, struct.pack("!BQ", _AS_AS, subject)))


class MasterSecret(Secret):
    """An AS's lasting secret, of any length. All its key servers have the same."""

    def __post_init__(self) -> None:
        if not self.raw:
            raise ValueError("a secret cannot be empty")

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_bytes(32))

    def secret_value(self, protocol: int, epoch: Epoch) -> SecretValue:
        """That of `root_protocol(protocol)`. `epoch` is the AS's own, without any pair's offset."""
        password = struct.pack("!Q", len(self.raw)) + self.raw
        password += struct.pack("!HII", root_protocol(protocol), epoch.begin, epoch.end)
        return SecretValue(hashlib.pbkdf2_hmac("sha256", password, _SALT, _ROUNDS, KEY_BYTES))
