"""Finds the offloads that keep an engine from seeing frames as a wire would carry them.

Its own interface must not merge what arrives. A veth has no wire, so its other end must not leave segmenting
or checksums to hardware either.
"""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from passgate.dataplane.commands import output_of
from passgate.errors import UserError

# ethtool's name for showing each feature, and its name for switching it.
MERGING = {"generic-receive-offload": "gro", "large-receive-offload": "lro", "rx-gro-hw": "rx-gro-hw"}
UNFINISHED = {
    "tx-checksumming": "tx",
    "tcp-segmentation-offload": "tso",
    "generic-segmentation-offload": "gso",
}
_NAMES = {"rx-gro-hw": "hardware GRO", "tx": "checksum offload"}

# The features of one interface that are on, and whether each can be switched.
Features = Mapping[str, bool]


@dataclass(frozen=True)
class Problem:
    interface: str
    offloads: tuple[str, ...]  # as ethtool switches them
    detail: str
    fix: str | None  # a command, unless the driver allows none
    facing: str | None = None  # the engine's interface, if this is the other end of its veth

    def __str__(self) -> str:
        return f"{self.detail}; run: {self.fix}" if self.fix else self.detail


def read_features(interfaces: Iterable[str], enter: Sequence[str] = ()) -> dict[str, Features]:
    """`enter` is what to put before a command to run it in the interfaces' namespace."""
    script = 'PATH=$PATH:/usr/sbin:/sbin; for name; do ethtool --show-offload "$name" || exit; done'
    shown = output_of(*enter, "sh", "-c", script, "sh", *interfaces)
    _, *parts = re.split(r"^Features for (.+):$", shown, flags=re.MULTILINE)
    return {
        name: {it[1]: not it[2] for it in re.finditer(r"^([\w-]+): on( \[fixed\])?", text, re.MULTILINE)}
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    }


def find_problem(
    interface: str, features: Features, enter: Sequence[str] = (), facing: str | None = None
) -> Problem | None:
    """Of an engine's interface, or of the other end of its veth `facing`. `enter` goes before the fix."""
    on = {
        switch: features[name]
        for name, switch in (UNFINISHED if facing else MERGING).items()
        if name in features
    }
    if not on:
        return None
    *others, last = (_NAMES.get(switch, switch.upper()) for switch in on)
    subject = f"{', '.join(others)} and {last} are" if others else f"{last} is"
    if facing:
        detail = f"{subject} on for {interface}, so {facing} gets oversized packets or unfinished checksums"
    else:
        detail = f"{subject} on for {interface}, which merges packets and so breaks their stamps"
    switches = [word for switch, can in on.items() if can for word in (switch, "off")]
    fix = shlex.join([*enter, "ethtool", "-K", interface, *switches]) if switches else None
    return Problem(
        interface, tuple(on), detail if fix else f"{detail}; the driver cannot switch that off", fix, facing
    )


class Inspector:
    """Checks interfaces of this process's namespace, and the other ends of its veths wherever they are."""

    def __init__(self) -> None:
        self._entries: dict[int, list[str]] = {}  # by namespace id

    def problems(self, index: int) -> Iterator[Problem]:
        """Raises UserError for what it cannot look at, after giving what it could."""
        link = _link(index)
        name = link["ifname"]
        here = [word for own in output_of("ip", "netns", "identify").split()[:1] for word in _by_name(own)]
        if problem := find_problem(name, read_features([name])[name], here):
            yield problem
        if link.get("linkinfo", {}).get("info_kind") != "veth":
            return
        try:
            enter = self._entry(link["link_netnsid"]) if "link_netnsid" in link else []
            other = link.get("link") or _link(link["link_index"], enter)["ifname"]
            features = read_features([other], enter)[other]
        except UserError as error:
            self._entries.clear()  # the process that stood for the namespace may have ended
            raise UserError(f"the other end of {name}: {error}") from None
        if problem := find_problem(other, features, enter or here, facing=name):
            yield problem

    def _entry(self, namespace: int) -> list[str]:
        if namespace not in self._entries:
            self._entries[namespace] = _find_entry(namespace)
        return self._entries[namespace]


def _find_entry(namespace: int) -> list[str]:
    for named in json.loads(output_of("ip", "-json", "netns", "list") or "[]"):
        if named.get("id") == namespace:
            return _by_name(named["name"])
    listed = output_of("lsns", "--type", "net", "--noheadings", "--raw", "--output", "NETNSID,PID")
    for number, *pid in map(str.split, listed.splitlines()):
        if number == str(namespace) and pid:
            return ["nsenter", f"--net=/proc/{pid[0]}/ns/net"]
    raise UserError("its namespace cannot be reached from here")


def _by_name(namespace: str) -> list[str]:
    return ["ip", "netns", "exec", namespace]


def _link(index: int, enter: Sequence[str] = ()) -> dict[str, Any]:
    links: list[dict[str, Any]] = json.loads(output_of(*enter, "ip", "-json", "-details", "link"))
    for link in links:
        if link["ifindex"] == index:
            return link
    raise UserError(f"interface {index} has gone")
