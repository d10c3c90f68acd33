"""A router whose external ports are verified by the P4 pipeline on bmv2.

    peer <==> to-PEER [ bmv2 ] sw-PEER <==> in-PEER [ Click ] os-PEER <==> Linux

Both run in the engine's namespace. What leaves passes through the switch untouched. It cannot go round:
bmv2 takes whatever another program sends on one of its interfaces to have arrived there.
"""

import json
import shutil
from collections.abc import Iterator

from passgate.dataplane.engines import find_engine
from passgate.dataplane.interface import DataPlaneError
from passgate.dataplane.p4 import tools
from passgate.errors import UserError
from passgate.lab.layout import Node, Peer, Port
from passgate.lab.rundir import RunDirectory, Service
from passgate.lab.topology import BMV2, LAB_ENGINES

SOCKET, PIPELINE, P4INFO = "switch.sock", "passgate.json", "passgate.p4info.txtpb"

# The same as render/click.py gives ReplayFilter.
REPLAY = {"jitter_ms": 1000, "window": 101, "rotation_ms": 1200, "blocks": 16384, "sources": 4096}


def choose_engine(name: str | None) -> str:
    """The name of the lab engine that was asked for, once all that it needs has been found."""
    if name == BMV2:
        tools.find_bmv2()
        tools.find_p4c()
        return name
    if name not in (None, *LAB_ENGINES):
        raise UserError(f"unknown engine '{name}': choose from {', '.join(LAB_ENGINES)}")
    return find_engine(name).name


def engine_versions(name: str) -> dict[str, str]:
    click = find_engine(None if name == BMV2 else name)
    versions = {click.name: click.version()}
    if name == BMV2:
        versions |= {BMV2: tools.version(tools.find_bmv2()), "p4c": tools.version(tools.find_p4c())}
    return versions


def service(router: Node, directory: RunDirectory) -> Service:
    """Also copies the compiled pipeline, which then stays as it was if the installation changes."""
    from passgate.dataplane.p4.switch import switch_command  # gRPC is slow to import

    devices: dict[int, str] = {}
    for port in router.external_ports:
        devices |= {_number(port): port.device, _number(port) + 1: port.switch_device}
    socket = directory.file(router.name, SOCKET)
    command = switch_command(socket, devices)
    pipeline = tools.compiled()
    shutil.copy(pipeline.json, socket.with_name(PIPELINE))
    shutil.copy(pipeline.p4info, socket.with_name(P4INFO))
    return Service(
        node=router.name,
        name="switch",
        namespace=router.wire_namespace,
        command=command,
        favoured=True,
        stale_files=[socket],
    )


def controller_tables(router: Node) -> Iterator[str]:
    """What follows `[dataplane]` in the controller's config."""
    domain = router.domain
    others = [port for other in domain.routers if other is not router for port in other.external_ports]
    yield 'kind = "bmv2"\n'
    yield _table(
        "[dataplane.switch]",
        socket=SOCKET,
        pipeline=PIPELINE,
        links=[address.network for port in others for address in port.addresses],
        customers=sorted(customer.number for customer in domain.neighbours(Peer.CUSTOMER)),
    )
    if domain.spec.replay:
        yield _table("[dataplane.switch.replay]", **REPLAY)
    for port in router.external_ports:
        yield _table(
            f"[[dataplane.switch.port]] # {port.device}",
            number=_number(port),
            output=_number(port) + 1,
            addresses=port.addresses,
            gtsm=True,
            neighbor=port.far.node.domain.number,
            relation=port.relation,
        )
        if members := {f'"{it.ethernet}"': it.node.domain.number for it in port.other_members}:
            yield _table("[dataplane.switch.port.exchange]", **members)


def counters(port: Port, directory: RunDirectory, by: str) -> dict[str, int]:
    from passgate.dataplane.bmv2 import read_counters

    socket = directory.file(port.node.name, SOCKET)
    try:
        return read_counters(socket, socket.with_name(P4INFO), _number(port), by)
    except DataPlaneError as error:
        raise UserError(f"{port.node.name}'s switch does not answer: {error}") from None


def _number(port: Port) -> int:
    """The switch's port on the wire. The next one leads to Click."""
    return 2 * port.node.external_ports.index(port)


def _table(heading: str, **values: object) -> str:
    return f"\n{heading}\n" + "".join(
        f"{key} = {json.dumps(it, default=str)}\n" for key, it in values.items()
    )
