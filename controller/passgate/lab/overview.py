"""A running lab's state, as `passgate lab status` shows it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import reduce
from operator import or_
from typing import Any

from passgate.control.config import load_config
from passgate.dataplane.click_meter import ClickMeter
from passgate.dataplane.counters import Counters
from passgate.dataplane.interface import DataPlaneError, Meter
from passgate.dataplane.offloads import Problem, find_problem, read_features
from passgate.errors import UserError
from passgate.lab import switch
from passgate.lab.dns import guard_reasons, stub_counters
from passgate.lab.lab import Lab
from passgate.lab.layout import Node
from passgate.lab.readiness import missing
from passgate.lab.render.click import judging_elements
from passgate.lab.rundir import CONTROLLER_CONFIG, ENGINE_SOCKET

VERSION = 1
REPLAY_DROPS = ("replay_duplicate", "replay_stale")


def overview(lab: Lab) -> dict[str, Any]:
    gaps = list(missing(lab))
    services = lab.services()
    return {
        "version": VERSION,
        "name": lab.name,
        "directory": str(lab.directory.path),
        "ready": not gaps,
        "missing": gaps,
        "offloads": list(_offload_problems(lab)),
        "nodes": {
            node.name: {
                "as": node.domain.number,
                "role": node.role,
                "addresses": [str(address) for address in node.addresses],
                "links": {port.far.node.name: [str(own) for own in port.addresses] for port in node.ports},
                "services": {
                    each.name: each.exit_status is None for each in services if each.node == node.name
                },
                **(_data_plane(lab, node) if node.upgraded else {}),
                **_appliances(lab, node),
            }
            for node in lab.layout.nodes.values()
        },
    }


def counters(lab: Lab, router: Node) -> Counters:
    """Of the router's engine and any switch in front of it. Raises DataPlaneError if one has stopped."""
    return reduce(or_, (meter.counters() for meter in _meters(lab, router)))


def _meters(lab: Lab, router: Node) -> list[Meter]:
    """The one that verifies comes last."""
    engine = ClickMeter(lab.directory.file(router.name, ENGINE_SOCKET))
    given = load_config(lab.directory.file(router.name, CONTROLLER_CONFIG)).dataplane.switch
    if not given:
        return [engine]
    from passgate.dataplane.p4.meter import SwitchMeter  # gRPC is slow to import

    ports = [port.number for port in given.ports]
    return [engine, SwitchMeter(given.socket, given.socket.with_name(switch.P4INFO), ports)]


def _data_plane(lab: Lab, router: Node) -> dict[str, Any]:
    """Leaves out what a stopped engine or controller cannot tell."""
    found: dict[str, Any] = {"engine": lab.plan.engines[router.name]}
    with suppress(UserError):
        found["keys"] = int(lab.read_handler(router.name, "passport.peer_count"))
        for by in ("verdicts", "reasons"):
            counts = (Counter(lab.counters(router.name, element, by)) for element in judging_elements(router))
            found[by] = dict(sum(counts, Counter()))
        if router.domain.spec.replay:
            found["replay_drops"] = {reason: found["reasons"].get(reason, 0) for reason in REPLAY_DROPS}
    with suppress(DataPlaneError, UserError):
        state = _meters(lab, router)[-1].mode_state()
        found |= {"mode": state.mode, "effective_mode": state.effective, "lease": state.lease}
        counted = counters(lab, router)
        found["spared"] = dict(counted.spared)
        found["balance"] = asdict(counted.balance) | {"unaccounted": counted.balance.unaccounted}
    if router.domain.spec.fpac:
        with suppress(UserError):
            reservations = lab.controller_status(router.name).reservations
            found["reservations"] = [reservation.model_dump(mode="json") for reservation in reservations]
    return found


def _appliances(lab: Lab, host: Node) -> dict[str, Any]:
    topology = lab.layout.topology
    found: dict[str, Any] = {"behind": host.outside.name} if host.name in host.domain.spec.nat else {}
    with suppress(UserError):
        if host.name in topology.guarded_hosts:
            found["guard"] = dict(guard_reasons(lab, host.name))
    with suppress(UserError):
        if any(it.host == host.name for it in topology.stubs):
            found["stub"] = dict(stub_counters(lab, host.name))
    with suppress(UserError):
        if any(it.host == host.name and it.peers for it in topology.middleboxes):
            counts = (Counter(lab.counters(host.name, it)) for it in ("stamp", "errors", "verify"))
            found["middlebox"] = {
                reason: count
                for reason, count in sum(counts, Counter[str]()).items()
                if reason not in ("untouched", "not_ip", "unroutable", "control")
            }
    return found


def _offload_problems(lab: Lab) -> Iterator[dict[str, Any]]:
    # By namespace: an interface, and the engine's interface that it faces if it is not one itself.
    watched: dict[str, list[tuple[str, str | None]]] = defaultdict(list)
    for router in (node for node in lab.layout.nodes.values() if node.has_engine):
        for near, namespace, far in _veths(router):
            watched[router.wire_namespace].append((near, None))
            watched[namespace].append((far, f"{router.name}'s {near}"))
    for namespace, interfaces in watched.items():
        try:
            features = read_features(dict(interfaces), lab.entry(namespace))
        except UserError as error:  # someone has removed an interface
            yield {"node": namespace, **asdict(Problem("", (), f"cannot check offloads: {error}", None))}
            continue
        enter = ["passgate", "lab", "exec", "--name", lab.name, namespace, "--"]
        for name, facing in interfaces:
            if problem := find_problem(name, features[name], enter, facing):
                yield {"node": namespace, **asdict(problem)}


def _veths(router: Node) -> Iterator[tuple[str, str, str]]:
    """Each interface that the router's data plane reads, and the namespace and name of its other end."""
    for port in (port for port in router.ports if port.has_engine):
        yield port.device, port.far.wire_namespace, port.far.device
        yield port.linux_device, router.name, port.device
        if port.switched:
            yield port.switch_device, router.wire_namespace, port.checked_device
            yield port.checked_device, router.wire_namespace, port.switch_device
