"""Which routers lie on the way to a destination, as far as BGP tells."""

from collections.abc import Iterable
from typing import NamedTuple

from passgate.control.keyring import KeyRing
from passgate.control.routes import RouteTable
from passgate.dataplane.tables import Route, origin_of
from passgate.wire.reservation import MAX_PATH, Address, Network


class Router(NamedTuple):
    asn: int
    address: Address


class Paths:
    def __init__(self, keys: KeyRing, routes: RouteTable, endpoints: Iterable[Address]) -> None:
        self.our_addresses = {endpoint.version: endpoint for endpoint in endpoints}
        self._keys = keys
        self._routes = routes

    def route(self, prefix: Network) -> Route | None:
        return self._routes.covering(prefix.network_address.packed, prefix.prefixlen)

    def holds(self, router: Router) -> bool:
        """Whether the address is that AS's. No AS may point our messages at a third party."""
        route = self._routes.covering(router.address.packed, router.address.max_prefixlen)
        return route is not None and self.origin(route) == router.asn

    def origin(self, route: Route) -> int | None:
        return origin_of(route.path) if route.path else self._keys.identity.asn

    def upgraded(self, destination: Network) -> tuple[int, ...]:
        route = self.route(destination)
        return self.only_upgraded(hop for hop in (route.path if route else ()) if isinstance(hop, int))

    def only_upgraded(self, asns: Iterable[int]) -> tuple[int, ...]:
        return tuple(asn for asn in asns if self._keys.attribute(asn))[:MAX_PATH]

    def advertised(self, asn: int) -> Router | None:
        """The router whose endpoint the AS's attribute names, in the first family that we share."""
        attribute = self._keys.attribute(asn)
        for endpoint in attribute.endpoints if attribute else ():
            if endpoint.version in self.our_addresses and self.holds(Router(asn, endpoint)):
                return Router(asn, endpoint)
        return None
