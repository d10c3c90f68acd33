"""Remembers key pairs that were derived from the BGP exchange, since each costs an X25519 operation."""

from collections.abc import Hashable

from passgate.wire.keys import KeyPair, PrivateValue, PublicValue, derive


class PairCache:
    """Holds the `limit` pairs that were used last, and keeps no private value alive."""

    def __init__(self, salt: bytes, limit: int) -> None:
        self._salt = salt
        self._limit = limit
        self._pairs: dict[tuple[int, Hashable], tuple[tuple[PublicValue, PublicValue], KeyPair]] = {}

    def __len__(self) -> int:
        return len(self._pairs)

    def get(self, asn: int, ours: PrivateValue, peer: int, theirs: PublicValue, slot: Hashable) -> KeyPair:
        """A peer has one pair in each `slot`, so a re-key replaces the pair of the retired value."""
        place, both = (peer, slot), (ours.public, theirs)
        known = self._pairs.pop(place, None)
        if not known or known[0] != both:
            known = both, derive(asn, ours, peer, theirs, self._salt)
        self._pairs[place] = known  # the most recent last
        if len(self._pairs) > self._limit:
            del self._pairs[next(iter(self._pairs))]
        return known[1]
