"""A device's addresses and routes, read so that they can be given to another device, or given back."""

import json
from collections.abc import Callable, Iterator
from typing import Any, Self

from pydantic import BaseModel

from passgate.errors import UserError
from passgate.lan.cll.needs import run

# The kernel makes these again by itself.
_AUTOMATIC_ROUTES = ("kernel", "ra", "redirect")
_ROUTE_FIELDS = {"gateway": "via", "prefsrc": "src"} | {
    name: name for name in ("metric", "scope", "protocol", "table", "pref")
}


class Entry(BaseModel):
    """An address or a route, as the words that follow `ip address add` or `ip route add`."""

    family: int
    words: list[str]


class Addressing(BaseModel):
    addresses: list[Entry] = []
    routes: list[Entry] = []

    @classmethod
    def of(cls, device: str) -> Self:
        found = cls()
        for family in (4, 6):
            for link in _listed(family, "address", "show", "dev", device):
                kept = (it for it in link["addr_info"] if _is_configured(family, it))
                found.addresses += [Entry(family=family, words=list(_address(it))) for it in kept]
            routes = _listed(family, "route", "show", "table", "all", "dev", device)
            # A gateway must be reachable before a route can lead through it.
            for route in sorted(routes, key=lambda it: "gateway" in it or "via" in it):
                if route.get("protocol") not in _AUTOMATIC_ROUTES:
                    found.routes.append(Entry(family=family, words=list(_route(route))))
        return found

    @property
    def plain_addresses(self) -> list[str]:
        return [it.words[0].partition("/")[0] for it in self.addresses]

    def only(self, addresses: set[str]) -> Self:
        """Those addresses, with the routes of their families."""
        kept = [
            it for it, plain in zip(self.addresses, self.plain_addresses, strict=True) if plain in addresses
        ]
        families = {it.family for it in kept}
        return type(self)(addresses=kept, routes=[it for it in self.routes if it.family in families])

    def give_to(self, device: str, warn: Callable[[str], None]) -> None:
        """One that no longer fits is reported, and does not hold up the others."""
        for kind, entries in (("address", self.addresses), ("route", self.routes)):
            for entry in entries:
                # A route's `replace` would take the place of another device's route to the same prefix.
                verb = "replace" if kind == "address" else "append"
                try:
                    run("ip", f"-{entry.family}", kind, verb, *entry.words, "dev", device)
                except UserError as error:
                    if "File exists" not in str(error):
                        warn(str(error))


def _listed(family: int, *words: str) -> list[dict[str, Any]]:
    listed: list[dict[str, Any]] = json.loads(run("ip", f"-{family}", "-json", *words) or "[]")
    return listed


def _is_configured(family: int, address: dict[str, Any]) -> bool:
    return family == 4 or not (address["scope"] == "link" or address.get("temporary"))


def _address(address: dict[str, Any]) -> Iterator[str]:
    peer = [address["local"], "peer"] if "address" in address else []
    yield from (*peer, f"{address.get('address', address['local'])}/{address['prefixlen']}")
    for name in ("broadcast", "scope", "metric"):
        if name in address:
            yield from (name, str(address[name]))
    if address.get("dynamic"):
        yield from ("valid_lft", str(address["valid_life_time"]))
        yield from ("preferred_lft", str(address["preferred_life_time"]))
    yield from (flag for flag in ("noprefixroute", "nodad") if address.get(flag))


def _route(route: dict[str, Any]) -> Iterator[str]:
    yield from (route.get("type", "unicast"), route["dst"])
    for name, word in _ROUTE_FIELDS.items():
        if name in route:
            yield from (word, str(route[name]))
    if via := route.get("via"):
        yield from ("via", via["family"], via["host"])
    for metrics in route.get("metrics", []):
        yield from (
            word for name in ("mtu", "advmss") if name in metrics for word in (name, str(metrics[name]))
        )
    if "onlink" in route.get("flags", []):
        yield "onlink"
