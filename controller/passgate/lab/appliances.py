"""What a topology runs on its hosts: DNS servers, their guards, stub resolvers and middleboxes."""

import shutil
from collections.abc import Iterable, Iterator
from ipaddress import ip_network
from pathlib import Path

from passgate.bundle import CONFIGS
from passgate.dataplane.engines import find_engine, quote
from passgate.lab import machine, piskes
from passgate.lab.layout import Layout, Node
from passgate.lab.render import nsd
from passgate.lab.render.click import MTU
from passgate.lab.rundir import ENGINE_SOCKET, PASSGATE, RunDirectory, Service
from passgate.lab.topology import BMV2, Middlebox, Stub

GUARD_CONFIG, MIDDLEBOX_CONFIG = "dns-guard.click", "middlebox.click"
STUB_ADDRESSES = {4: "127.0.0.1", 6: "::1"}

PLAIN_WIRE = """\
// A middlebox that passes all frames on, both ways.

require(passgate);
require(library priority-queues.click);
require(library no-fpac.click);
require(library ports.click);

ControlSocket(UNIX, $SOCKET);

Receive($WIRE) -> Send($LINUX);
Receive($LINUX) -> Send($WIRE);
"""


def services(layout: Layout, directory: RunDirectory) -> Iterator[Service]:
    topology = layout.topology
    if any(node.is_nat for node in layout.nodes.values()):
        machine.require_program("nft")
    if topology.dns_servers:
        machine.require_program("nsd")
        machine.require_program("dig")
    for it in (*topology.dns_servers, *topology.stubs, *topology.middleboxes):
        (directory.path / it.host).mkdir(exist_ok=True)
    for server in topology.dns_servers:
        yield _nsd(layout.node(server.host), layout, directory)
        if server.guard:
            yield from _guard(layout.node(server.host), directory)
    for stub in topology.stubs:
        yield _stub(stub, layout, directory)
    for middlebox in topology.middleboxes:
        yield from _middlebox(middlebox, layout, directory)


def _nsd(host: Node, layout: Layout, directory: RunDirectory) -> Service:
    config = directory.file(host.name, "nsd.conf")
    config.write_text(nsd.nsd_config(host, config.parent))
    config.with_name(nsd.ZONE_FILE).write_text(nsd.zone(host, layout))
    command = ["nsd", "-d", "-c", str(config)]
    return Service(node=host.name, name="nsd", namespace=host.name, command=command, favoured=True)


def _guard(host: Node, directory: RunDirectory) -> Iterator[Service]:
    config = Path(shutil.copy(CONFIGS / GUARD_CONFIG, directory.path / host.name))
    yield _engine(host, config, _wiring(host) | {"AS": str(host.domain.number), "MTU": str(MTU)})
    yield _supply(host, piskes.GUARD_PROTOCOLS, directory)


def _middlebox(spec: Middlebox, layout: Layout, directory: RunDirectory) -> Iterator[Service]:
    host, config = layout.node(spec.host), directory.file(spec.host, MIDDLEBOX_CONFIG)
    if not spec.peers:
        config.write_text(PLAIN_WIRE)
        yield _engine(host, config, _wiring(host))
        return
    shutil.copy(CONFIGS / "piskes-middlebox.click", config)
    variables = {
        "AS": str(host.domain.number),
        "INSIDE": host.ports[0].linux_device,
        "OUTSIDE": host.ports[0].device,
        "HOSTS": _prefixes([host]),
        "PEERS": _prefixes(layout.node(peer).outside for peer in spec.peers),
        "PUBLIC": quote("" if host.outside is host else " ".join(map(str, host.outside.addresses))),
    }
    yield _engine(host, config, variables)
    yield _supply(host, piskes.MIDDLEBOX_PROTOCOLS, directory)


def _wiring(host: Node) -> dict[str, str]:
    return {"WIRE": host.ports[0].device, "LINUX": host.ports[0].linux_device}


def _prefixes(hosts: Iterable[Node]) -> str:
    return quote(" ".join(str(ip_network(it)) for host in dict.fromkeys(hosts) for it in host.addresses))


def _supply(host: Node, protocols: Iterable[str], directory: RunDirectory) -> Service:
    command = [
        *(*PASSGATE, "piskes", "supply", str(directory.file(host.name, ENGINE_SOCKET))),
        *(f"--protocol={protocol}" for protocol in protocols),
        *piskes.client_options(host, directory),
        f"--token-file={piskes.token_file(host, directory)}",
    ]
    return Service(node=host.name, name="supply", namespace=host.name, command=command)


def _stub(stub: Stub, layout: Layout, directory: RunDirectory) -> Service:
    server = layout.node(stub.server).addresses[layout.families.index(stub.family)]
    resolv = directory.file(stub.host, "resolv.conf")
    resolv.write_text(f"nameserver {STUB_ADDRESSES[4]}\nsearch {nsd.ZONE}\n")
    command = [
        # Each node has mounts of its own, so only this host's programs see the file.
        *("sh", "-c", 'mount --bind "$0" /etc/resolv.conf; exec "$@"', str(resolv)),
        *(*PASSGATE, "piskes", "stub", f"--server={server}"),
        *(f"--listen={STUB_ADDRESSES[family]}" for family in layout.families),
        *(f"--allow={case}" for case in stub.allow),
        *piskes.client_options(layout.node(stub.host), directory),
    ]
    return Service(node=stub.host, name="stub", namespace=stub.host, command=command, favoured=True)


def _engine(host: Node, config: Path, variables: dict[str, str]) -> Service:
    engine = find_engine(None if host.domain.engine == BMV2 else host.domain.engine)
    socket = config.with_name(ENGINE_SOCKET)
    return Service(
        node=host.name,
        name="engine",
        namespace=host.wire_namespace,
        command=engine.command(config, variables | {"SOCKET": quote(socket)}),
        environment=engine.environment(config),
        favoured=True,
        stale_files=[socket],
    )
