"""Which AS may issue keys for an address."""

import hashlib
from collections.abc import Iterable

from passgate.routefiles.table import Table
from passgate.wire.piskes.hierarchy import Host, unmapped
from passgate.wire.piskes.resources import Network


class Origins:
    """The longest prefix decides. It does not change, so threads may share it."""

    def __init__(self, claims: Iterable[tuple[Network, int]] = ()) -> None:
        """Of two claims to one prefix, the later counts."""
        self.claims = sorted(dict(claims).items(), key=lambda claim: _order(claim[0]))
        self._table = Table("origins")
        digest = hashlib.sha256()
        for prefix, asn in self.claims:
            self._table.add(prefix.network_address.packed, prefix.prefixlen, [(asn,)])
            digest.update(repr((*_order(prefix), asn)).encode())
        self.serial = digest.hexdigest()[:16]  # the same on every server that has the same claims

    def __call__(self, address: Host) -> int | None:
        entry = self._table.lookup(unmapped(address).packed)
        return entry.origin if entry else None


def _order(prefix: Network) -> tuple[int, int, int]:
    return prefix.version, int(prefix.network_address), prefix.prefixlen
