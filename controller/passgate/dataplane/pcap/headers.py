"""The few fields of a packet that the reports show. Whether it is sound is for the elements to say."""

from typing import NamedTuple

from passgate.wire.shim import DEFAULT_PROTOCOL, Shim

_VLAN_TYPES = (b"\x81\x00", b"\x88\xa8")
_FIXED_HEADERS = {b"\x08\x00": (4, 20), b"\x86\xdd": (6, 40)}  # the version and the size, by EtherType
_HOP_BY_HOP = 0


class Parities(NamedTuple):
    """What a shim says about its keys."""

    source: int = 0
    destination: int = 0
    transit: int = 0  # in the slot at the index


def find_ip(ether_type: bytes, body: bytes) -> tuple[int, int]:
    """The IP version, or 0 without a whole fixed header, and the offset behind any VLAN tags."""
    at = 0
    while ether_type in _VLAN_TYPES:
        ether_type = body[at + 2 : at + 4]
        at += 4
    version, size = _FIXED_HEADERS.get(ether_type, (0, 0))
    return version if version and len(body) >= at + size and body[at] >> 4 == version else 0, at


def has_wrong_checksum(body: bytes, version: int, at: int) -> bool:
    if version != 4:
        return False
    end = at + 4 * (body[at] & 0x0F)
    # Taken as one number, 16-bit words whose one's complement sum is right divide by 0xFFFF.
    return at + 20 <= end <= len(body) and int.from_bytes(body[at:end]) % 0xFFFF != 0


def addresses(body: bytes, version: int, at: int) -> tuple[bytes, bytes]:
    if version == 4:
        return body[at + 12 : at + 16], body[at + 16 : at + 20]
    return body[at + 8 : at + 24], body[at + 24 : at + 40]


def shim_parities(body: bytes, version: int, at: int) -> Parities | None:
    """None unless the packet claims a shim."""
    if version == 4:
        protocol, start = body[at + 9], at + 4 * (body[at] & 0x0F)
    elif body[at + 6] == _HOP_BY_HOP and len(body) > at + 41:
        protocol, start = body[at + 40], at + 48 + 8 * body[at + 41]
    else:
        protocol, start = body[at + 6], at + 40
    if protocol != DEFAULT_PROTOCOL:
        return None
    if not (shim := Shim.parse(body[start:])):
        return Parities()
    slot = shim.slots[shim.index][0] if shim.index < len(shim.slots) else 0
    return Parities(shim.source_parity, shim.destination_mac[0] >> 7, slot >> 7)
