"""Runs FRR's zebra and bgpd on a router, and talks to them.

They leave root for the user `frr`, who cannot enter a run directory, and they keep scratch files in /var/tmp
under their process ids, which repeat from lab to lab. So each sees the router's `frr` directory there.
"""

import json
import os
import pwd
import shlex
import socket
from collections.abc import Collection, Iterator
from pathlib import Path

from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.lab.layout import Network, Node
from passgate.lab.render import frr as render
from passgate.lab.rundir import FRR_DIRECTORY, RunDirectory, Service

VARIABLE = "PASSGATE_FRR"
DAEMON_DIRECTORIES = ("/usr/lib/frr", "/usr/libexec/frr")
USER = "frr"
HOME = "/var/tmp"
ZEBRA_SOCKET = "zserv.api"
PATIENCE_SECONDS = 30


def find_daemons() -> Path:
    """The directory of zebra and bgpd, which is on nobody's PATH."""
    places = [named] if (named := os.environ.get(VARIABLE)) else DAEMON_DIRECTORIES
    for place in map(Path, places):
        if all(os.access(place / name, os.X_OK) for name in ("zebra", "bgpd")):
            return place.absolute()
    raise UserError(f"FRR's zebra and bgpd are not in {' or '.join(places)}; run: apt-get install frr")


def services(router: Node, directory: RunDirectory) -> list[Service]:
    try:
        find_daemons()
    except UserError as error:
        raise UserError(f'AS {router.domain.number} has bgp = "frr", but {error}') from None
    home = directory.file(router.name, FRR_DIRECTORY)
    make_home(home)
    write_atomically(home / "zebra.conf", render.zebra_config(router))
    write_atomically(home / "bgpd.conf", render.bgpd_config(router))
    return [
        Service(
            node=router.name,
            name=name,
            namespace=router.name,
            command=daemon_command(name, home, f"{name}.conf"),
            stale_files=[home / ZEBRA_SOCKET] if name == "zebra" else [],
        )
        for name in ("zebra", "bgpd")
    ]


def make_home(home: Path) -> None:
    try:
        user = pwd.getpwnam(USER)
    except KeyError:
        raise UserError(f"FRR needs the user {USER}; run: apt-get install frr") from None
    home.mkdir()
    os.chown(home, user.pw_uid, user.pw_gid)


def daemon_command(name: str, home: Path, config: str) -> list[str]:
    steps = [f"mount --no-mtab --bind {shlex.quote(str(home))} {HOME}", f"cd {HOME}"]
    if name != "zebra":  # a daemon that misses zebra at its start is slow to try again
        steps.append(f"until [ -S {ZEBRA_SOCKET} ]; do sleep 0.1; done")
    return [
        *(
            "unshare",
            "--mount",
            "sh",
            "-ec",
            "; ".join([*steps, 'exec "$@"']),
            "-",
            str(find_daemons() / name),
        ),
        *("--config_file", f"{HOME}/{config}", "--pid_file", f"{HOME}/{name}.pid", "--log", "stdout"),
        *("--socket", f"{HOME}/{ZEBRA_SOCKET}", "--vty_socket", HOME, "--vty_port", "0"),
        *("--limit-fds", "1024"),  # else it sizes its tables by the machine's limit
    ]


def route_commands(router: Node) -> Iterator[list[str]]:
    """What an FRR router runs first, in place of a third daemon for its static routes."""
    if router.domain.spec.bgp == "frr":
        next_hops = [render.DUMMY_NEXT_HOPS[family] for family in router.domain.families if router.upgraded]
        for destination in [*router.domain.prefixes, *next_hops]:
            yield ["ip", "route", "add", "unreachable", str(destination)]


def sessions(router: Node, directory: RunDirectory) -> dict[str, bool]:
    peers = json.loads(ask(router, directory, "show bgp neighbors json"))
    established = {it.get("nbrDesc") for it in peers.values() if it["bgpState"] == "Established"}
    return {name: name in established for name in render.session_names(router)}


def announce(router: Node, directory: RunDirectory, withdrawn: Collection[Network]) -> None:
    write_atomically(
        directory.file(router.name, FRR_DIRECTORY) / "bgpd.conf", render.bgpd_config(router, withdrawn)
    )
    # Removing an entry that is not there is an error, so each is first put in.
    changes = [render.announcement(router, prefix) for prefix in router.domain.further_prefixes]
    changes += [f"no {render.announcement(router, it)}" for it in router.domain.prefixes if it in withdrawn]
    ask(router, directory, "enable", "configure", *changes, "end")


def ask(router: Node, directory: RunDirectory, *commands: str) -> str:
    """bgpd's answer to the last command. vtysh would do, but takes a hundred times as long to start."""
    try:
        with socket.socket(socket.AF_UNIX) as terminal:
            terminal.settimeout(PATIENCE_SECONDS)
            terminal.connect(str(directory.file(router.name, FRR_DIRECTORY) / "bgpd.vty"))
            return [_exchange(terminal, command) for command in commands][-1]
    except OSError as error:
        raise UserError(f"{router.name}'s bgpd does not answer: {error.strerror or error}") from None


def _exchange(terminal: socket.socket, command: str) -> str:
    """A command ends with a zero byte, and its answer with three and a status."""
    terminal.sendall(command.encode() + b"\0")
    answer = b""
    while answer[-4:-1] != bytes(3):
        if not (more := terminal.recv(1 << 16)):
            raise ConnectionResetError("it hung up")
        answer += more
    text = answer[:-4].decode()
    if answer[-1]:
        raise UserError(f"bgpd refused `{command}`: {' '.join(text.split())}")
    return text
