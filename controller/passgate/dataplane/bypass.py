"""Whether Linux would take packets straight from a wire that an engine is to filter.

An engine only gets a copy of each frame. Linux gets one too, and accepts a packet for any of the machine's
addresses on any interface, even on one that has no address itself.
"""

import errno
import fcntl
import json
import shlex
import socket
import struct
from collections.abc import Collection, Iterator
from pathlib import Path

from passgate.dataplane.commands import output_of
from passgate.errors import UserError

_SETTINGS = Path("/proc/sys/net")
_SIOCGIFADDR = 0x8915


def require_no_bypass(wire: str) -> None:
    if _has_ipv4_address(wire):
        raise UserError(_addressed(wire))
    if missing := _missing_settings(wire):
        raise UserError(_unguarded(wire, missing))


def bypasses(indices: Collection[int]) -> Iterator[str]:
    """Warnings for a router's interfaces, by index. A namespace with nothing to reach needs no filter."""
    links = json.loads(output_of("ip", "-json", "address"))
    ipv4 = [(link, it) for link in links for it in link.get("addr_info", ()) if it.get("family") == "inet"]
    has_targets = any(it["scope"] != "host" for _, it in ipv4)
    for link in links:
        if link["ifindex"] not in indices:
            continue
        wire = link["ifname"]
        if "master" in link:
            yield f"{wire} belongs to {link['master']}, which takes its packets unguarded"
        elif any(owner is link for owner, _ in ipv4):
            yield _addressed(wire)
        elif missing := _missing_settings(wire, has_targets or _is_set(f"ipv4/conf/{wire}/forwarding")):
            yield _unguarded(wire, missing)


def _addressed(wire: str) -> str:
    return f"{wire} has an address, so Linux takes its packets unguarded: move the address away"


def _unguarded(wire: str, missing: list[str]) -> str:
    return f"Linux takes packets from {wire} unguarded; run: {shlex.join(['sysctl', *missing])}"


def _missing_settings(wire: str, ipv4: bool = True) -> list[str]:
    missing = []
    # Without an address on the interface, loose filtering refuses every packet too.
    if ipv4 and not any(_is_set(f"ipv4/conf/{scope}/rp_filter") for scope in (wire, "all")):
        missing.append(f"net/ipv4/conf/{wire}/rp_filter=1")
    if (_SETTINGS / (name := f"ipv6/conf/{wire}/disable_ipv6")).exists() and not _is_set(name):
        missing.append(f"net/{name}=1")
    return missing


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
