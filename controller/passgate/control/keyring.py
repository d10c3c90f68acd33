"""Chooses each AS's public values from those its routes carry, and derives the keys."""

import logging
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from passgate.control.peer_keys import Deriver, Offer, Row, entry
from passgate.control.state import Identity, SavedPeer
from passgate.dataplane.tables import AsPath, Peer, Prefix, origin_of
from passgate.wire.attribute import ForeignAttributeError, KeyAttribute, MalformedAttributeError
from passgate.wire.keys import WeakValueError

log = logging.getLogger(__name__)


# How long a lower serial that routes carry waits behind a higher one that none does. It may be a slow route
# from before a re-key; but the higher one may have been forged, and must not outlast its route for long.
CONTEST_SECONDS = 60.0
MAX_PEERS = 500_000


@dataclass(slots=True)
class _Holder:
    """An upgraded AS."""

    current: Offer
    offers: dict[KeyAttribute, Offer] = field(default_factory=dict)  # those that routes carry


class KeyRing:
    def __init__(self, identity: Identity, hold_seconds: float, counters: Counter[str]) -> None:
        self.identity = identity
        self.unsaved = False
        self.sibling_seen = False  # BGP has shown our value on another router's route
        self._hold_seconds = hold_seconds
        self._counters = counters
        self._holders: dict[int, _Holder] = {}
        self._carried: dict[Prefix, Offer] = {}
        self._held_until: OrderedDict[int, float] = OrderedDict()  # soonest first
        self._contested_until: OrderedDict[int, float] = OrderedDict()  # the same
        self._confirmed: set[int] = set()
        self._changed: set[int] = set()
        self._deriver = Deriver(identity)
        self._backlog: list[int] = []  # ASes that are as before, but whose entries must be sent again

    def __len__(self) -> int:
        return len(self._holders)

    def change_identity(self, identity: Identity) -> None:
        """A new value of ours gives every AS new keys. That takes seconds, so they are made when taken."""
        self.identity = identity
        if (deriver := Deriver(identity)).ours != self._deriver.ours:
            self._deriver = deriver
            self._backlog = list(reversed(self._holders))

    # What BGP delivers

    def admit(self, value: bytes, path: AsPath) -> Offer | None:
        """Judges the attribute on a route with this path. Every refusal is counted."""
        holder = self._holders.get(origin_of(path) or 0)
        if holder and value and holder.current.value == value:  # as on most routes of a full table
            return holder.current
        try:
            attribute = KeyAttribute.decode(value)
            if attribute.asn == self.identity.asn and not path:
                self._compare_with_ours(attribute)
            elif attribute.asn != origin_of(path) or attribute.asn == self.identity.asn:
                self._counters["attribute_wrong_origin"] += 1
            else:
                offer = self._offer(attribute)
                offer.value = value
                if holder or self._make_room():
                    return offer
                self._counters["attribute_too_many"] += 1
        except ForeignAttributeError:
            self._counters["attribute_foreign"] += 1
        except MalformedAttributeError:
            self._counters["attribute_malformed"] += 1
        except WeakValueError:
            self._counters["attribute_weak_value"] += 1
        return None

    def carry(self, prefix: Prefix, offer: Offer | None, now: float) -> None:
        """The prefix's best route now carries this offer; None if it carries none, or is withdrawn."""
        previous = self._carried.get(prefix)
        if previous is offer:
            return
        if offer and offer.routes and not previous:  # one more route changes nothing else
            self._carried[prefix] = offer
            offer.routes += 1
            return
        self._carried.pop(prefix, None)
        if offer:
            self._carried[prefix] = offer
            self._retain(offer)
        if previous:
            self._release(previous, now)
        for asn in {it.attribute.asn for it in (offer, previous) if it}:
            if asn in self._held_until and self._holders[asn].offers:
                self._contested_until.setdefault(asn, now + CONTEST_SECONDS)
            else:
                self._contested_until.pop(asn, None)

    def expire(self, now: float) -> None:
        while self._contested_until and next(iter(self._contested_until.values())) <= now:
            asn, _ = self._contested_until.popitem(last=False)
            if asn in self._held_until and (successor := self._best_offer(self._holders[asn])):
                self._adopt(successor)
        while self._held_until and next(iter(self._held_until.values())) <= now:
            self._expire_soonest()

    # What the data plane is told, and tells

    @property
    def has_changes(self) -> bool:
        return bool(self._changed or self._backlog)

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    def resend_all(self) -> None:
        """For a data plane that has nothing: every AS joins the backlog."""
        self._changed, self._backlog = set(), list(reversed(self._holders))

    def forget_changes(self) -> None:
        """For a data plane that is to get `resend_all` anyway."""
        self._changed.clear()

    def take_all(self) -> list[Peer]:
        self.resend_all()
        return self.take_changes()[0]

    def take_changes(self) -> tuple[list[Peer], list[int]]:
        """All the entries to replace, and the ASes to forget. With a backlog, this can take seconds."""
        resent = self.take_backlog(len(self._backlog))
        learnt, forgotten = self.take_news()
        return list(map(entry, (resent | learnt).values())), forgotten

    def take_news(self) -> tuple[dict[int, Row], list[int]]:
        """Only what BGP and the clock have changed."""
        changed, self._changed = self._changed, set()
        return self._rows(changed), [asn for asn in changed if asn not in self._holders]

    def take_backlog(self, most: int) -> dict[int, Row]:
        return self._rows([self._backlog.pop() for _ in range(min(most, len(self._backlog)))])

    @property
    def all_confirmed(self) -> bool:
        return len(self._confirmed) == len(self._holders)

    def confirm(self, asns: set[int]) -> set[int]:
        """Returns those that were not confirmed before."""
        new = {asn for asn in asns - self._confirmed if asn in self._holders}
        self._confirmed |= new
        self.unsaved |= bool(new)
        return new

    # What is stored and shown

    def restore(self, peers: Iterable[SavedPeer], now: float) -> None:
        """Saved peers start as held: they stay if BGP delivers them again within the hold time."""
        for peer in peers:
            asn = peer.attribute.asn
            if asn == self.identity.asn:  # the router has moved to a former peer's AS
                continue
            try:
                self._holders[asn] = _Holder(self._offer(peer.attribute))
            except WeakValueError:
                self._counters["attribute_weak_value"] += 1
                continue
            self._held_until[asn] = now + self._hold_seconds
            if peer.confirmed:
                self._confirmed.add(asn)

    def known(self) -> list[SavedPeer]:
        return list(self.snapshot())

    def snapshot(self) -> Iterator[SavedPeer]:
        """Another thread may read it while the ring changes."""
        attributes, confirmed = [it.current.attribute for it in self._holders.values()], set(self._confirmed)
        return (SavedPeer(it, it.asn in confirmed) for it in attributes)

    def numbers(self) -> list[int]:
        return list(self._holders)

    def attribute(self, asn: int) -> KeyAttribute | None:
        holder = self._holders.get(asn)
        return holder.current.attribute if holder else None

    def is_confirmed(self, asn: int) -> bool:
        return asn in self._confirmed

    def is_held(self, asn: int) -> bool:
        return asn in self._held_until

    def _make_room(self) -> bool:
        """Held keys give way, or one route that keeps changing its origin would shut out every new AS."""
        while len(self._holders) >= MAX_PEERS and self._held_until:
            self._expire_soonest()
        return len(self._holders) < MAX_PEERS

    def _expire_soonest(self) -> None:
        asn, _ = self._held_until.popitem(last=False)
        self._contested_until.pop(asn, None)
        self._counters["keys_expired"] += 1
        if successor := self._best_offer(self._holders[asn]):
            self._adopt(successor)
        else:
            del self._holders[asn]
            self._confirmed.discard(asn)
            self._touch(asn)

    def _offer(self, attribute: KeyAttribute) -> Offer:
        if holder := self._holders.get(attribute.asn):
            if holder.current.attribute == attribute:
                return holder.current
            if offer := holder.offers.get(attribute):
                return offer
        offer = Offer(attribute)
        self._deriver.refresh([offer])
        return offer

    def _retain(self, offer: Offer) -> None:
        offer.routes += 1
        if offer.routes > 1:
            return
        asn = offer.attribute.asn
        is_new = asn not in self._holders
        holder = self._holders.setdefault(asn, _Holder(offer))
        holder.offers[offer.attribute] = offer
        lead = offer.attribute.serial - holder.current.attribute.serial
        if offer is holder.current and not is_new:
            self._held_until.pop(asn, None)
        elif is_new or lead > 0 or (lead == 0 and not holder.current.routes):
            self._adopt(offer)

    def _release(self, offer: Offer, now: float) -> None:
        offer.routes -= 1
        if offer.routes:
            return
        holder = self._holders[offer.attribute.asn]
        del holder.offers[offer.attribute]
        if offer is not holder.current:
            return
        # An AS's border routers share a serial and differ in their endpoints, so one stands in for
        # another at once. A lower serial must wait: it may be a slow route from before a re-key.
        successor = self._best_offer(holder)
        if successor and successor.attribute.serial == offer.attribute.serial:
            self._adopt(successor)
        else:
            self._held_until[offer.attribute.asn] = now + self._hold_seconds

    @staticmethod
    def _best_offer(holder: _Holder) -> Offer | None:
        return max(holder.offers.values(), key=lambda offer: offer.attribute.serial, default=None)

    def _adopt(self, offer: Offer) -> None:
        asn = offer.attribute.asn
        self._holders[asn].current = offer
        self._held_until.pop(asn, None)
        self._counters["keys_learned"] += 1
        self._touch(asn)

    def _touch(self, asn: int) -> None:
        self._changed.add(asn)
        self.unsaved = True

    def _rows(self, asns: Iterable[int]) -> dict[int, Row]:
        offers = {asn: holder.current for asn in asns if (holder := self._holders.get(asn))}
        self._deriver.refresh(list(offers.values()))
        return {asn: (it.attribute, it.keys, asn in self._confirmed) for asn, it in offers.items()}

    def _compare_with_ours(self, attribute: KeyAttribute) -> None:
        if attribute.new in [value.public for value in self.identity.values.values()]:
            self.sibling_seen = True
        else:
            if not self._counters["attribute_other_identity"]:
                log.warning("another router of this AS advertises another key; set up [keys.sharing]")
            self._counters["attribute_other_identity"] += 1
