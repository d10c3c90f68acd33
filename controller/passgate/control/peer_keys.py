"""A peer's keys in little memory, and the data plane's entries made from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import overload

from passgate.control.state import Identity
from passgate.dataplane.tables import Peer
from passgate.wire.attribute import KeyAttribute
from passgate.wire.keys import KEY_BYTES, Key, PublicValue, derive_packed

OurValues = tuple[PublicValue | None, PublicValue | None]  # by parity
Keys = tuple[bytes, bytes]  # by our parity: a packed pair for the peer's new value, and one for any old value
Row = tuple[KeyAttribute, Keys, bool]  # the last says whether it is confirmed


@dataclass(slots=True, eq=False)
class Offer:
    """One value of the attribute. An AS's prefixes carry several while a change spreads."""

    attribute: KeyAttribute
    ours: OurValues = (None, None)  # that the keys are for
    keys: Keys = field(default=(b"", b""), repr=False)
    value: bytes = field(default=b"", repr=False)  # as BGP last delivered it
    routes: int = 0  # how many best routes carry it


class Deriver:
    """Brings offers' keys up to date with one pair of our values."""

    def __init__(self, identity: Identity) -> None:
        self._asn = identity.asn
        self._private = identity.values
        public = {parity: value.public for parity, value in self._private.items()}
        self.ours: OurValues = public.get(0), public.get(1)

    def refresh(self, offers: list[Offer]) -> None:
        """Makes only the keys that are missing. Only a new offer can raise WeakValueError."""
        offers = [it for it in offers if it.ours is not self.ours]
        for offer, even, odd in zip(offers, self._keys(offers, 0), self._keys(offers, 1), strict=True):
            offer.ours, offer.keys = self.ours, (even, odd)

    def _keys(self, offers: list[Offer], parity: int) -> list[bytes]:
        ours = self.ours[parity]
        if ours is None:
            return [b""] * len(offers)
        keys = [it.keys[parity] if (had := it.ours[parity]) and had.raw == ours.raw else b"" for it in offers]
        places, peers = [], []
        for place, offer in enumerate(offers):
            if not keys[place]:
                attribute = offer.attribute
                for value in (attribute.new, attribute.old) if attribute.old else (attribute.new,):
                    places.append(place)
                    peers.append((attribute.asn, value))
        for place, pair in zip(places, derive_packed(self._asn, self._private[parity], peers), strict=True):
            keys[place] += pair
        return keys


class Entries(Sequence[Peer]):
    """Makes each Peer as it is read, in any thread. Holding many would set off Python's garbage collector."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Peer]:
        return map(entry, self._rows)

    @overload
    def __getitem__(self, index: int) -> Peer: ...
    @overload
    def __getitem__(self, index: slice) -> "Entries": ...
    def __getitem__(self, index: int | slice) -> "Peer | Entries":
        return entry(self._rows[index]) if isinstance(index, int) else Entries(self._rows[index])


def entry(row: Row) -> Peer:
    attribute, keys, confirmed = row
    newest = attribute.parity
    stamp, verify = {}, {}
    for ours, packed in enumerate(keys):
        if packed:
            stamp[ours] = Key(packed[:KEY_BYTES])
            verify[newest, ours] = Key(packed[KEY_BYTES : 2 * KEY_BYTES])
            if attribute.old:
                verify[1 - newest, ours] = Key(packed[3 * KEY_BYTES :])
    return Peer(attribute.asn, newest, stamp, verify, attribute.endpoints, confirmed)
