"""The label that says what each of the soak's packets really is, and the parsing that its tools need."""

import socket
import struct
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from passgate.wire.shim import DEFAULT_PROTOCOL, Shim

IP = 14
IPV4, IPV6 = b"\x08\x00", b"\x86\xdd"
MARK = b"PGSK"
_LABEL = struct.Struct("!4sBBId")


class Kind(IntEnum):
    LEGITIMATE = 0  # from one host to the other
    LEGACY = 1  # honest too, but from an AS that does not stamp
    UNSTAMPED = 2
    OWN_SOURCE = 3
    FORGED_SHIM = 4
    ALTERED_SHIM = 5
    FORGED_CODE = 6
    PROMPT_REPLAY = 7
    LATE_REPLAY = 8
    BAD_SHIM = 9
    UNSOUND = 10
    NOT_IP = 11

    def name_in(self, family: int) -> str:
        return self.name.lower() + ("" if self is Kind.NOT_IP else f"_ipv{family}")

    @property
    def names(self) -> set[str]:
        """Those under which it is counted: one for each family."""
        return {self.name_in(4), self.name_in(6)}

    def among(self, counts: Mapping[str, int]) -> int:
        return sum(counts.get(name, 0) for name in self.names)


HONEST = (Kind.LEGITIMATE, Kind.LEGACY)
SPOOFED = (Kind.UNSTAMPED, Kind.OWN_SOURCE, Kind.FORGED_SHIM, Kind.ALTERED_SHIM, Kind.FORGED_CODE)
REPLAYED = (Kind.PROMPT_REPLAY, Kind.LATE_REPLAY)
MALFORMED = (Kind.BAD_SHIM, Kind.UNSOUND, Kind.NOT_IP)


class Label(NamedTuple):
    """It lies beyond the bytes that a MAC covers, so a replay can have its own kind and be authentic."""

    kind: Kind
    flow: int
    serial: int
    sent: float  # by `time.monotonic`; in a copy, when its original was

    def __bytes__(self) -> bytes:
        return _LABEL.pack(MARK, *self)


class Headers(NamedTuple):
    """Offsets in an untagged frame."""

    source: slice
    destination: slice
    protocol: int  # the field that would name a shim
    end: int  # after any options or hop-by-hop header


def headers_of(frame: bytes | bytearray) -> Headers | None:
    if frame[IP - 2 : IP] == IPV4 and len(frame) > IP + 20:
        return Headers(slice(IP + 12, IP + 16), slice(IP + 16, IP + 20), IP + 9, IP + 4 * (frame[IP] & 15))
    if frame[IP - 2 : IP] == IPV6 and len(frame) > IP + 41:
        protocol, end = (IP + 6, IP + 40) if frame[IP + 6] else (IP + 40, IP + 48 + 8 * frame[IP + 41])
        return Headers(slice(IP + 8, IP + 24), slice(IP + 24, IP + 40), protocol, end)
    return None


def shim_of(frame: bytes | bytearray) -> Shim | None:
    """If there is a well-formed one."""
    headers = headers_of(frame)
    if not headers or frame[headers.protocol] != DEFAULT_PROTOCOL:
        return None
    shim = Shim.parse(bytes(frame[headers.end :]))
    return shim if shim and (shim.finished or shim.index <= len(shim.slots)) else None


def label_of(frame: bytes | bytearray) -> Label | None:
    """A label ends its frame. One that an ICMP error quotes does not count."""
    if frame[-_LABEL.size : len(MARK) - _LABEL.size] != MARK or _is_icmp(frame):
        return None
    _, kind, flow, serial, sent = _LABEL.unpack(frame[-_LABEL.size :])
    return Label(Kind(kind), flow, serial, sent)


def _is_icmp(frame: bytes | bytearray) -> bool:
    if not (headers := headers_of(frame)):
        return False
    shim = shim_of(frame)
    if shim and shim.tunnel:
        return _is_icmp(frame[:IP] + frame[headers.end + shim.size :])
    protocol = shim.next_protocol if shim else frame[headers.protocol]
    return protocol in (socket.IPPROTO_ICMP, socket.IPPROTO_ICMPV6)


def relabelled(frame: bytes | bytearray, kind: Kind) -> bytearray:
    copy = bytearray(frame)
    copy[len(MARK) - _LABEL.size] = kind
    return copy
