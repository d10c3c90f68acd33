"""Runs BIRD on a router or a route server, and talks to it."""

import subprocess
from collections.abc import Collection

from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.lab.layout import Network, Node, Port
from passgate.lab.render.bird import bird_config
from passgate.lab.rundir import BIRD_CONFIG, BIRD_SOCKET, RunDirectory, Service


def services(router: Node, directory: RunDirectory) -> list[Service]:
    config = directory.file(router.name, BIRD_CONFIG)
    config.write_text(bird_config(router))
    command = ["bird", "-f", "-c", str(config), "-s", str(directory.file(router.name, BIRD_SOCKET))]
    return [Service(node=router.name, name="bird", namespace=router.name, command=command)]


def sessions(router: Node, directory: RunDirectory) -> dict[str, bool]:
    rows = map(str.split, ask(router, directory, "show protocols").splitlines())
    return {row[0]: "Established" in row for row in rows if row[1:2] == ["BGP"]}


def announce(router: Node, directory: RunDirectory, withdrawn: Collection[Network]) -> None:
    write_atomically(directory.file(router.name, BIRD_CONFIG), bird_config(router, withdrawn))
    ask(router, directory, "configure")


def set_sessions(port: Port, directory: RunDirectory, up: bool) -> None:
    for family in port.node.domain.families:
        ask(port.node, directory, f"{'enable' if up else 'disable'} {port.session(family)}")


def ask(router: Node, directory: RunDirectory, command: str) -> str:
    words = ["birdc", "-s", str(directory.file(router.name, BIRD_SOCKET)), command]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"{router.name}'s BIRD does not answer: {' '.join(done.stderr.split())}")
    return done.stdout
