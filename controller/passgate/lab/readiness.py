"""Decides whether a lab has converged, by comparing what it has with what its topology implies."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from passgate.errors import UserError
from passgate.lab.dns import missing_on_hosts
from passgate.lab.lab import Lab
from passgate.lab.layout import Domain, Network, Node, Peer
from passgate.lab.reservations import missing_reservations

POLL_SECONDS = 0.2
SHOWN = 4


Check = Callable[[], Iterator[str]]


def wait_until_ready(lab: Lab, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while next(missing(lab), None):
        # Asking is not free, so wait for each thing in turn, and only then look at everything again.
        for check in _checks(lab):
            while next(_gaps(check), None):
                lab.require_services()
                if time.monotonic() > deadline and (gaps := list(missing(lab))):
                    raise UserError(f"not ready after {timeout:g} s: {_some(gaps, '; ')}")
                time.sleep(POLL_SECONDS)


def missing(lab: Lab) -> Iterator[str]:
    """All that is not there yet, in words."""
    for check in _checks(lab):
        yield from _gaps(check)


def _checks(lab: Lab) -> Iterator[Check]:
    yield partial(_stopped_services, lab)
    for domain in lab.layout.domains:
        for router in domain.routers:
            yield partial(_missing_routes, lab, router)
        if domain.spec.upgraded:
            yield partial(_missing_in_data_planes, lab, domain)
    yield partial(missing_reservations, lab)
    yield partial(missing_on_hosts, lab)


def _gaps(check: Check) -> Iterator[str]:
    try:
        yield from check()
    except UserError as silence:
        yield str(silence)


def _stopped_services(lab: Lab) -> Iterator[str]:
    for service in lab.services():
        if service.exit_status is not None:
            yield f"{service.node}'s {service.name} has stopped"


def _foreign_prefixes(lab: Lab, domain: Domain) -> set[Network]:
    return {prefix for other in domain.reachable() for prefix in other.prefixes} - lab.withdrawn_prefixes()


def _missing_routes(lab: Lab, router: Node) -> Iterator[str]:
    if down := [name for name, established in lab.bgp_sessions(router.name).items() if not established]:
        yield f"{router.name} has no BGP session {_some(down)}"
    wanted = set(map(str, _foreign_prefixes(lab, router.domain)))
    for sibling in (port.far.node for port in router.ports_to(Peer.INTERNAL)):
        wanted |= {str(address) for address in sibling.loopbacks}
        wanted |= {str(address.network) for port in sibling.ports_to(Peer.HOST) for address in port.addresses}
    if lacking := wanted - lab.kernel_routes(router.name):
        yield f"{router.name} has no route to {_some(sorted(lacking))}"


def _missing_in_data_planes(lab: Lab, domain: Domain) -> Iterator[str]:
    reachable = domain.reachable()
    routes = len(domain.prefixes) + len(_foreign_prefixes(lab, domain))
    keys = {other.number for other in reachable if other.spec.upgraded and other.spec.advertise}
    confirmed: set[int] = set()
    for router in domain.routers:
        status = lab.controller_status(router.name)
        confirmed |= {peer.asn for peer in status.peers if peer.confirmed}
        if status.route_count < routes:
            yield f"{router.name}'s controller has {status.route_count} of {routes} routes"
        if lacking := keys - {peer.asn for peer in status.peers}:
            yield f"{router.name} has no key for AS {_some(sorted(lacking))}"
        if status.piskes and status.piskes.problems:
            yield f"{router.name}'s key server is not ready: {_some(status.piskes.problems, '; ')}"
        if not status.ready:
            yield f"{router.name}'s controller is not ready: {status.dataplane.error or 'it is catching up'}"
    # Until then spoofed packets are only demoted. A probe confirms just the router that it enters by.
    if domain.spec.advertise and (unconfirmed := keys - confirmed):
        yield f"AS {domain.number} has verified no stamp from AS {_some(sorted(unconfirmed))}"


def _some(items: Iterable[object], separator: str = ", ") -> str:
    texts = [str(item) for item in items]
    more = [f"and {len(texts) - SHOWN} more"] if len(texts) > SHOWN else []
    return separator.join(texts[:SHOWN] + more)
