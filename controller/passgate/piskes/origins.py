"""Which AS may issue keys for an address."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping

from passgate.dataplane.tables import Prefix
from passgate.wire.piskes.hierarchy import Host, unmapped

MAX_ORIGINS = 1_900_000  # an engine takes them in one commit, of at most two million lines

Claim = tuple[Prefix, int]


class Origins:
    """The longest prefix decides. It does not change, so threads may share it.

    A thread builds it beside the controller's loop. So nothing here sorts the whole list, which would keep
    the interpreter's lock for a second.
    """

    def __init__(self, claims: Iterable[Claim] = ()) -> None:
        """Of two claims to one prefix, the later counts, in the place of the earlier."""
        self.claims: Mapping[Prefix, int] = {prefix: asn for prefix, asn in claims}  # noqa: C416 (the lock)
        self._prefixes = list(self.claims)
        lengths: dict[int, set[int]] = {5: set(), 17: set()}  # by a prefix's size in bytes
        digest = hashlib.sha256()
        for prefix, asn in self.claims.items():
            lengths[len(prefix)].add(prefix[-1])
            digest.update(b"%d %b%d " % (len(prefix), prefix, asn))
        # A default route has no origin.
        self._longest_first = {size - 1: sorted(it - {0}, reverse=True) for size, it in lengths.items()}
        self.serial = digest.hexdigest()[:16]  # the same on every server that has the same list

    def __call__(self, address: Host) -> int | None:
        packed = unmapped(address).packed
        return holder(self.claims, packed, self._longest_first[len(packed)])

    def page(self, start: int, size: int) -> Iterator[Claim]:
        return ((prefix, self.claims[prefix]) for prefix in self._prefixes[start : start + size])


def holder(claims: Mapping[Prefix, int], address: bytes, lengths: Iterable[int]) -> int | None:
    """The AS with a prefix that holds the packed address, at the first of `lengths` that has one."""
    for length in lengths:
        if asn := claims.get(Prefix.covering(address, length)):
            return asn
    return None
