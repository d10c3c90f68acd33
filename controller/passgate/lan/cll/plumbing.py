"""Puts an engine between a host's stack and its wire, and takes it out again.

    the stack: cll0 <=veth=> cll0-end [ engine ] eth0 <==> the LAN

Linux would still take what arrives on eth0, even for cll0's addresses, and that would be a way round CLL. So
an nftables rule drops it all. Packet sockets, and thus the engine, see a frame before that rule does.

What is to be undone goes to a file first. After a crash the wire therefore stays closed, and a later start or
`passgate cll stop` still knows how it was.
"""

import json
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from passgate.dataplane import offloads
from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.inputs import exists, read_text
from passgate.lan.cll import folder as files
from passgate.lan.cll.addressing import Addressing
from passgate.lan.cll.needs import run
from passgate.lan.cll.settings import END_SUFFIX, OVERHEAD, Settings

_MAX_UNDO_BYTES = 1 << 24

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Link:
    name: str
    index: int
    mac: str
    mtu: int
    up: bool

    @classmethod
    def find(cls, name: str) -> Self:
        if not _has_device(name):
            raise UserError(f"there is no device {name}")
        (link,) = json.loads(run("ip", "-json", "link", "show", "dev", name))
        if link["link_type"] != "ether":
            raise UserError(f"{name} is not an Ethernet device")
        if master := link.get("master"):
            raise UserError(f"{name} is a port of {master}: give that device in its place")
        return cls(name, link["ifindex"], link["address"], link["mtu"], "UP" in link["flags"])


class Before(BaseModel):
    """How a device was."""

    name: str
    up: bool
    ipv6: bool
    offloads: list[str]  # those that were on and must be off
    addressing: Addressing

    @classmethod
    def of(cls, link: Link) -> Self:
        features = offloads.read_features([link.name])[link.name]
        problem = offloads.find_problem(link.name, features)
        if problem and not all(features[it] for it in offloads.MERGING if it in features):
            raise UserError(f"{link.name} merges packets, and its driver cannot switch that off")
        return cls(
            name=link.name,
            up=link.up,
            ipv6=_has_ipv6(link.name),
            offloads=list(problem.offloads) if problem else [],
            addressing=Addressing.of(link.name),
        )


class Undo(BaseModel):
    version: Literal[1]
    table: str
    interface: str | None  # the veth that was made
    devices: list[Before]  # the wire first

    @classmethod
    def pending(cls, folder: Path) -> Self | None:
        """A file whose table has gone is from before a reboot, or from another namespace."""
        path = folder / files.UNDO
        if not exists(path):
            return None
        try:
            undo = cls.model_validate_json(read_text(path, _MAX_UNDO_BYTES))
        except ValueError:
            raise UserError(f"{path}: damaged, or from a newer Passgate; move it away") from None
        return undo if undo.table in _tables() else None


class Plumbing:
    def __init__(self, folder: Path, undo: Undo, warn: Warn) -> None:
        self._folder, self._undo, self._warn = folder, undo, warn

    @classmethod
    def plan(cls, folder: Path, settings: Settings, warn: Warn) -> Self:
        """Changes nothing yet."""
        links = [Link.find(name) for name in filter(None, (settings.wire, settings.inline))]
        interface = None if settings.inline else settings.interface
        if undo := Undo.pending(folder):
            if ([it.name for it in undo.devices], undo.interface) != ([it.name for it in links], interface):
                raise UserError(f"{folder}: its last host used other devices; run `passgate cll stop` first")
            return cls(folder, undo, warn)
        tables = _tables()
        for link in links:
            if any(str(link.index) in table.split("_") for table in tables):
                raise UserError(f"{link.name} belongs to another CLL host; `passgate cll stop` frees it")
        for name in (interface, interface + END_SUFFIX) if interface else ():
            if _has_device(name):
                raise UserError(f"there is a device {name} already; choose another name with --interface")
        # The random part keeps another folder's old file from passing for this table's.
        table = "_".join(["passgate_cll", *(str(link.index) for link in links), f"x{secrets.token_hex(4)}"])
        devices = list(map(Before.of, links))
        return cls(folder, Undo(version=1, table=table, interface=interface, devices=devices), warn)

    @property
    def addressing(self) -> Addressing:
        """The wire's, before CLL."""
        return self._undo.devices[0].addressing

    def prepare(self, wire: Link) -> None:
        """Makes what the engine needs in order to start. The host still uses its wire."""
        write_atomically(self._folder / files.UNDO, self._undo.model_dump_json(indent=1), private=True)
        run("nft", "add", "table", "netdev", self._undo.table)
        for device in self._undo.devices:
            run("ip", "link", "set", "dev", device.name, "up")
        if not (interface := self._undo.interface):
            return
        end, mtu = interface + END_SUFFIX, wire.mtu - OVERHEAD
        self._remove_veth()
        run("ip", "link", "add", "name", interface, "address", wire.mac, "mtu", mtu, "type", "veth",
            "peer", "name", end, "mtu", wire.mtu)  # fmt: skip
        # The engine must see frames as a wire would carry them: whole, and with their checksums.
        run(
            "ethtool", "-K", interface, *(it for name in offloads.UNFINISHED.values() for it in (name, "off"))
        )
        _set_ipv6(end, "disable_ipv6", 1)
        _set_ipv6(interface, "disable_ipv6", int(not self._undo.devices[0].ipv6))
        # A certificate covers the link-local address that is made of the MAC, and no random one.
        _set_ipv6(interface, "addr_gen_mode", 0)
        _set_ipv6(interface, "use_tempaddr", 0)
        self._close(end)
        run("ip", "link", "set", "dev", end, "up")

    def engage(self, addresses: set[str]) -> None:
        """Closes the wire to the stack, and moves these addresses to the new interface."""
        for device in self._undo.devices:
            self._close(device.name)
            _set_ipv6(device.name, "disable_ipv6", 1)
            run("ip", "-4", "address", "flush", "dev", device.name)
            _switch_offloads(device, "off")
        if interface := self._undo.interface:
            run("ip", "link", "set", "dev", interface, "up")
            self.addressing.only(addresses).give_to(interface, self._warn)

    def undo(self) -> None:
        self._remove_veth()
        for device in self._undo.devices:
            if _has_device(device.name):
                _switch_offloads(device, "on")
                _set_ipv6(device.name, "disable_ipv6", int(not device.ipv6))
                run("ip", "link", "set", "dev", device.name, "up" if device.up else "down")
                device.addressing.give_to(device.name, self._warn)
        if self._undo.table in _tables():
            run("nft", "delete", "table", "netdev", self._undo.table)
        (self._folder / files.UNDO).unlink(missing_ok=True)

    def _close(self, device: str) -> None:
        hook = f'type filter hook ingress device "{device}" priority -500; policy drop;'
        chain = f"device{socket.if_nametoindex(device)}"
        run("nft", "-f", "-", script=f"add chain netdev {self._undo.table} {chain} {{ {hook} }}\n")

    def _remove_veth(self) -> None:
        if self._undo.interface and _has_device(end := self._undo.interface + END_SUFFIX):
            run("ip", "link", "delete", "dev", end)


def _tables() -> list[str]:
    names = (line.split()[-1] for line in run("nft", "list", "tables", "netdev").splitlines())
    return [name for name in names if name.startswith("passgate_cll_")]


def _has_device(name: str) -> bool:
    try:
        return bool(socket.if_nametoindex(name))
    except OSError:
        return False


def _switch_offloads(device: Before, position: str) -> None:
    if device.offloads:
        run("ethtool", "-K", device.name, *(it for name in device.offloads for it in (name, position)))


def _ipv6_setting(device: str, name: str) -> Path:
    """It is missing in a kernel without IPv6, and for a device whose MTU is too small for it."""
    return Path("/proc/sys/net/ipv6/conf", device, name)


def _has_ipv6(device: str) -> bool:
    setting = _ipv6_setting(device, "disable_ipv6")
    return setting.exists() and not int(setting.read_text())


def _set_ipv6(device: str, name: str, value: int) -> None:
    setting = _ipv6_setting(device, name)
    try:
        with suppress(FileNotFoundError):
            if int(setting.read_text()) != value:
                setting.write_text(str(value))
    except OSError as error:
        raise UserError(f"{setting}: {error.strerror}") from None
