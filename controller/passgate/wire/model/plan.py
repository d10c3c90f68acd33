"""Who gets a MAC in a packet to a given destination."""

from dataclasses import dataclass

from passgate.wire.model.ip import FIXED_HEADER, Address
from passgate.wire.model.state import Route, State
from passgate.wire.shim import MAX_SLOTS, SEQUENCE, shim_size


@dataclass(frozen=True)
class Hop:
    asn: int
    previous: int


@dataclass(frozen=True)
class Plan:
    verifier: int  # gets the destination MAC
    hops: tuple[Hop, ...]  # get a slot each
    tunnel_to: Address | None = None  # the outer destination, in tunnel mode
    hand_back: bool = False
    numbered: bool = False

    @property
    def overhead(self) -> int:
        outer_header = FIXED_HEADER[self.tunnel_to.version] if self.tunnel_to else 0
        return outer_header + shim_size(SEQUENCE if self.numbered else 0, len(self.hops))


def make_plan(state: State, destination: Address, *, fragment: bool) -> Plan | None:
    route = state.routes.lookup(destination)
    if route is None or route.origin == state.asn:
        return None
    if route.origin is not None and state.can_stamp_for(route.origin):
        return Plan(
            route.origin, _hops(state, route), destination if fragment else None, numbered=state.sequence
        )
    for hop in reversed(_upgraded_hops(state, route)):
        for endpoint in state.peers[hop.asn].endpoints:
            detour = state.routes.lookup(endpoint)
            if endpoint.version == destination.version and detour and _last_hop(state, detour) == hop:
                hand_back = detour.first != route.first
                return Plan(hop.asn, _hops(state, detour), endpoint, hand_back, state.sequence)
    return None


def _last_hop(state: State, route: Route) -> Hop | None:
    """The origin, and the AS from which the route enters it. An AS_SET hides that."""
    if route.origin is None or not all(isinstance(asn, int) for asn in route.path):
        return None
    return Hop(route.origin, [state.asn, *route.transit][-1])


def _upgraded_hops(state: State, route: Route) -> list[Hop]:
    transit = route.transit
    return [hop for hop in map(Hop, transit, [state.asn, *transit]) if state.can_stamp_for(hop.asn)]


def _hops(state: State, route: Route) -> tuple[Hop, ...]:
    return tuple(_upgraded_hops(state, route)[:MAX_SLOTS])
