"""Link headers: where each ends, and the EtherType that it stands for."""

from collections.abc import Callable

from passgate.errors import UserError

ETHERNET = 1

_IPV4, _IPV6 = b"\x08\x00", b"\x86\xdd"
_NOT_IP = b"\x88\xb5"  # set aside for local experiments
_BY_IP_VERSION = {4: _IPV4, 6: _IPV6}
# Each system gave IPv6 its own address family. The field may be in either byte order.
_BY_FAMILY = {
    family.to_bytes(4, order): ether_type
    for family, ether_type in {2: _IPV4, **dict.fromkeys((10, 23, 24, 28, 30), _IPV6)}.items()
    for order in ("big", "little")
}


def _raw(data: bytes) -> bytes:
    return _BY_IP_VERSION.get(data[0] >> 4, _NOT_IP)


def _loopback(data: bytes) -> bytes:
    return _BY_FAMILY.get(data[:4], _NOT_IP)


# By link type: the header's size, and how to find the EtherType.
_LINKS: dict[int, tuple[int, Callable[[bytes], bytes]]] = {
    0: (4, _loopback),
    ETHERNET: (14, lambda data: data[12:14]),
    12: (0, _raw),  # raw IP, as older systems numbered it
    14: (0, _raw),
    101: (0, _raw),
    108: (4, _loopback),
    113: (16, lambda data: data[14:16]),  # Linux cooked
    228: (0, _raw),
    229: (0, _raw),
    276: (20, lambda data: data[:2]),  # Linux cooked, version 2
}
_SENDERS = {ETHERNET: slice(6, 12), 113: slice(6, 12), 276: slice(12, 18)}


def is_known(link_type: int) -> bool:
    return link_type in _LINKS


def link_name(link_type: int) -> str:
    from scapy import data  # slow to load, and needed only for an error

    names = [name[4:] for name, value in vars(data).items() if name.startswith("DLT_") and value == link_type]
    return f"{link_type} ({names[0]})" if names else str(link_type)


def require_known(link_type: int, capture: str) -> None:
    if not is_known(link_type):
        raise UserError(
            f"{capture} has link type {link_name(link_type)}; "
            "only Ethernet, Linux cooked, raw IP and BSD loopback can be read"
        )


def sender(link_type: int, header: bytes) -> bytes | None:
    """The Ethernet address that a frame came from, if its link type keeps one."""
    return header[_SENDERS[link_type]] if link_type in _SENDERS else None


def split_link(link_type: int, data: bytes) -> tuple[bytes, bytes, bytes]:
    """The link header, the EtherType and the rest. VLAN tags belong to the rest."""
    size, ether_type = _LINKS[link_type]
    if len(data) <= size:
        return data, _NOT_IP, b""
    return data[:size], ether_type(data), data[size:]


def as_ethernet(link_type: int, header: bytes, ether_type: bytes) -> bytes:
    """The header for a file whose packets came from links of several types."""
    return header if link_type == ETHERNET else bytes(12) + ether_type
