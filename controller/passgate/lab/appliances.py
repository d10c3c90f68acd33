"""What a topology runs on its hosts: DNS servers, their guards, stub resolvers and middleboxes."""

import shutil
from collections.abc import Iterator

from passgate.bundle import CONFIGS
from passgate.dataplane.engines import find_engine, quote
from passgate.lab import machine
from passgate.lab.layout import Layout, Node
from passgate.lab.render import nsd
from passgate.lab.rundir import ENGINE_CONFIG, ENGINE_SOCKET, RunDirectory, Service
from passgate.lab.topology import BMV2

WIRE = """\
// The middlebox of {name}.

require(passgate);
require(library priority-queues.click);
require(library no-fpac.click);
require(library ports.click);

ControlSocket(UNIX, {socket});

Receive({wire}) -> Send({linux});
Receive({linux}) -> Send({wire});
"""


def services(layout: Layout, directory: RunDirectory) -> Iterator[Service]:
    if any(node.is_nat for node in layout.nodes.values()):
        machine.require_program("nft")
    for server in layout.topology.dns_servers:
        yield _nsd(layout.node(server.host), layout, directory)
    for node in layout.nodes.values():
        if node.shielded:
            yield _engine(node, directory)


def _nsd(host: Node, layout: Layout, directory: RunDirectory) -> Service:
    machine.require_program("nsd")
    config = directory.file(host.name, "nsd.conf")
    config.parent.mkdir(exist_ok=True)
    config.write_text(nsd.nsd_config(host, config.parent))
    config.with_name(nsd.ZONE_FILE).write_text(nsd.zone(host, layout))
    return Service(node=host.name, name="nsd", namespace=host.name, command=["nsd", "-d", "-c", str(config)])


def _engine(host: Node, directory: RunDirectory) -> Service:
    engine = find_engine(None if host.domain.engine == BMV2 else host.domain.engine)
    config, socket = (directory.file(host.name, name) for name in (ENGINE_CONFIG, ENGINE_SOCKET))
    config.parent.mkdir(exist_ok=True)
    port = host.ports[0]
    config.write_text(
        WIRE.format(name=host.name, socket=quote(socket), wire=port.device, linux=port.linux_device)
    )
    return Service(
        node=host.name,
        name="engine",
        namespace=host.wire_namespace,
        command=engine.command(config),
        environment=engine.environment(config),
        favoured=True,
        stale_files=[socket],
    )
