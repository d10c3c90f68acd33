"""How a host is to run, as checked values."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Interface
from pathlib import Path

from passgate.errors import UserError
from passgate.inputs import read_text
from passgate.wire.lan.certificate import parse_mac

DEFAULT_INTERFACE = "cll0"
END_SUFFIX = "-end"
OVERHEAD = 80  # of a signed frame, which is more than that of unicast
MIN_MTU = 1280  # the wire's
MAX_LEGACY = 256

_MAX_NAME = 15
_MAX_LIST_BYTES = 1 << 20
_NOT_TO_SET = ("AUTHORITY", "CERTIFICATE", "KEY", "STATE", "MTU", "ENCRYPT", "LEGACY", "SKEW", "ROLLOVER")


@dataclass(frozen=True)
class Settings:
    wire: str
    interface: str = DEFAULT_INTERFACE
    inline: str | None = None  # a device that leads to the protected stack, in place of a new interface
    encrypt: bool = False
    legacy: Sequence[str] = ()
    rollover: int = 1800  # seconds
    skew: int = 120  # seconds
    dhcp_rate: int = 10  # messages a second from one client
    arguments: Mapping[str, str] = field(default_factory=dict)  # further ones of CLLState
    filter: str | None = None  # Click text that defines WireFilter
    counter_flooding: str | None = None  # each as its option takes it
    puzzles: str | None = None

    def __post_init__(self) -> None:
        _check_device(self.wire, _MAX_NAME)
        _check_device(self.interface, _MAX_NAME - len(END_SUFFIX))
        _check_device(self.stack_side, _MAX_NAME)
        if self.wire == self.stack_side:
            raise UserError(f"{self.wire} cannot be on both sides of the engine")
        if fixed := [name for name in self.arguments if name in _NOT_TO_SET]:
            raise UserError(f"{fixed[0]} cannot be set: it comes from the folder, the wire or an option")
        if self.counter_flooding is not None and (self.puzzles, self.filter) != (None, None):
            raise UserError("--counter-flooding goes with neither --puzzles nor --filter")

    @property
    def stack_side(self) -> str:
        """The engine's device that faces the stack."""
        return self.interface + END_SUFFIX if self.inline is None else self.inline


def click_arguments(option: str, assignments: Iterable[str]) -> dict[str, str]:
    """Of NAME=VALUE. Neither can hold anything that means something to Click."""
    arguments: dict[str, str] = {}
    for text in assignments:
        if not (found := re.fullmatch(r" *([A-Za-z][A-Za-z_]*)=(\w[\w. ]*)", text, re.ASCII)):
            raise UserError(f"{option}: {text!r} is not NAME=VALUE, in letters, digits and dots")
        if (name := found[1].upper()) in arguments:
            raise UserError(f"{option}: {name} is given twice")
        arguments[name] = found[2].strip()
    return arguments


def legacy_hosts(given: Iterable[str], file: Path | None = None) -> list[str]:
    """Each as CLLState takes it: ADDRESS=MAC, or ADDRESS/LENGTH=MAC for a router."""
    hosts: dict[str, str] = {}
    for place, text in [*(("--legacy", it) for it in given), *(_lines(file) if file else ())]:
        try:
            address, entry = _legacy_host(text)
        except ValueError as error:
            raise UserError(f"{place}: {error}") from None
        if hosts.setdefault(address, entry) != entry:
            raise UserError(f"{place}: {address} is listed already, as {hosts[address]}")
        if len(hosts) > MAX_LEGACY:
            raise UserError(f"{place}: there may be at most {MAX_LEGACY} legacy hosts")
    return list(hosts.values())


def _lines(file: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_text(file, _MAX_LIST_BYTES).splitlines(), 1):
        if text := line.partition("#")[0].strip():
            yield f"{file}:{number}", text


def _legacy_host(text: str) -> tuple[str, str]:
    words = text.replace("=", " ", 1).split()
    if len(words) != 2:
        raise ValueError(f"{text[:60]!r} is not ADDRESS=MAC")
    try:
        interface = IPv4Interface(words[0])
    except ValueError:
        raise ValueError(f"{words[0][:60]!r} is not an IPv4 address") from None
    address = interface if "/" in words[0] else interface.ip
    return str(interface.ip), f"{address}={parse_mac(words[1][:60]).hex(':')}"


def _check_device(name: str, longest: int) -> None:
    # These characters mean nothing to Click, nft or a path.
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII) or len(name) > longest:
        raise UserError(f"{name!r} is no name for a device: use up to {longest} letters, digits and '_.-'")
