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
    for asn in filter(state.can_stamp_for, reversed(route.transit)):
        for endpoint in state.peers[asn].endpoints:
            detour = state.routes.lookup(endpoint)
            if endpoint.version == destination.version and detour and detour.origin == asn:
                return Plan(asn, _hops(state, detour), endpoint, detour.first != route.first, state.sequence)
    return None


def _hops(state: State, route: Route) -> tuple[Hop, ...]:
    transit = route.transit
    hops = map(Hop, transit, [state.asn, *transit])
    return tuple(hop for hop in hops if state.can_stamp_for(hop.asn))[:MAX_SLOTS]
