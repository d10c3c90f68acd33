"""A topology's reservations as the controllers declare them, and whether they are in force yet."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_network

from passgate.control.status import ReservationStatus
from passgate.lab.lab import Lab
from passgate.lab.layout import Layout, Network, Node
from passgate.lab.topology import Reservation


@dataclass(frozen=True)
class Declaration:
    """One reservation in one family. Its owner is the sending host's router."""

    spec: Reservation
    owner: Node
    number: int
    source: Network
    destination: Network


def declarations(layout: Layout) -> Iterator[Declaration]:
    for number, spec in enumerate(layout.topology.reservations, 1):
        sender, receiver = layout.node(spec.source), layout.node(spec.destination)
        for source, destination in zip(sender.addresses, receiver.addresses, strict=True):
            yield Declaration(
                spec, sender.ports[0].far.node, number, ip_network(source), ip_network(destination)
            )


def missing_reservations(lab: Lab) -> Iterator[str]:
    for declared in declarations(lab.layout):
        spec = declared.spec
        name = f"the IPv{declared.source.version} reservation from {spec.source} to {spec.destination}"
        yield from (f"{name} {gap}" for gap in _gaps(lab, declared))


def _status(lab: Lab, router: Node, declared: Declaration) -> ReservationStatus | None:
    held = {(it.source, it.number): it for it in lab.controller_status(router.name).reservations}
    return held.get((declared.source, declared.number))


def _gaps(lab: Lab, declared: Declaration) -> Iterator[str]:
    owner = declared.owner.name
    status = _status(lab, declared.owner, declared)
    if status is None or status.state not in ("active", "partial"):
        yield f"is not in force at {owner}: {status.state if status else 'waiting'}"
        return
    # To the owner a sibling is admitted as soon as it has a secret, which is before it stamps with one.
    for sibling in declared.owner.domain.routers:
        if sibling is not declared.owner and not status.open:
            theirs = _status(lab, sibling, declared)
            if theirs is None or theirs.epoch is None:
                yield f"is not stamped at {sibling.name}"
    # The owner knows only of the ASes whose keys it has, so its own verdict can come too early.
    path = lab.read_handler(owner, "passport.lookup", str(declared.destination.network_address)).split()
    admitted = {hop.address for hop in status.hops if hop.state == "admitted"}
    for domain in lab.layout.domains:
        if domain.spec.fpac and domain.spec.advertise and str(domain.number) in path:
            yield from (
                f"is not in force at {router.name}"
                for router in domain.routers
                if admitted.isdisjoint(router.endpoints)
            )
    # An AS without FPAC refuses, and carries the packets as best effort.
    for hop in status.hops:
        if hop.state not in ("admitted", "leaving") and hop.cause != "no_fpac":
            yield f"is {hop.state} at {hop.address}" + (f": {hop.cause}" if hop.cause else "")
