"""Whether Linux would take packets straight from a wire that an engine is to filter.

An engine only gets a copy of each frame. Linux gets one too, and accepts a packet for any of the machine's
addresses on any interface, even on one that has no address itself.
"""

import errno
import fcntl
import socket
import struct
from pathlib import Path

from passgate.errors import UserError

_SETTINGS = Path("/proc/sys/net")
_SIOCGIFADDR = 0x8915


def require_no_bypass(wire: str) -> None:
    if _has_ipv4_address(wire):
        raise UserError(f"{wire} has an address, so Linux takes its packets unguarded: move the address away")
    missing = []
    # Without an address on the interface, loose filtering refuses every packet too.
    if not any(_is_set(f"ipv4/conf/{scope}/rp_filter") for scope in (wire, "all")):
        missing.append(f"net/ipv4/conf/{wire}/rp_filter=1")
    if (_SETTINGS / (name := f"ipv6/conf/{wire}/disable_ipv6")).exists() and not _is_set(name):
        missing.append(f"net/{name}=1")
    if missing:
        raise UserError(f"Linux takes packets from {wire} unguarded; run: sysctl {' '.join(missing)}")


def _is_set(name: str) -> bool:
    return int((_SETTINGS / name).read_text()) != 0


def _has_ipv4_address(device: str) -> bool:
    try:
        socket.if_nametoindex(device)
    except OSError:
        raise UserError(f"there is no interface {device}") from None
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("40s", device.encode()))
        except OSError as error:
            if error.errno == errno.EADDRNOTAVAIL:
                return False
            raise UserError(f"{device}: {error.strerror}") from None
    return True
