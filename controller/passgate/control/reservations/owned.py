"""One reservation that this router declares: its hops, and what each of them is to hold."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from passgate.control.config import ControllerConfig, ReservationConfig
from passgate.control.reservations.epochs import Epochs
from passgate.control.reservations.hop import Hop
from passgate.control.reservations.paths import Paths, Router
from passgate.control.status import HopStatus, ReservationState
from passgate.dataplane.reservations import Usage
from passgate.wire.reservation import Reservation, longest_burst

OUR_TAG = 0
LEAST_DEFAULT_BURST = 3000


class Owned:
    def __init__(
        self,
        declared: ReservationConfig,
        config: ControllerConfig,
        paths: Paths,
        new_hop: Callable[[Router], Hop],
        counters: Counter[str],
    ) -> None:
        siblings = [it for it in config.fpac.siblings if it.version == config.endpoints[0].version]
        self._tags = {Router(config.asn, address): tag for tag, address in enumerate(siblings, OUR_TAG + 1)}
        default_burst = min(max(declared.rate // 80, LEAST_DEFAULT_BURST), longest_burst(declared.rate))
        self.terms = Reservation(
            source=declared.source,
            number=declared.number,
            destination=declared.destination,
            rate=declared.rate,
            burst=declared.burst or default_burst,
            profile=declared.profile,
            attached=declared.attached,
            senders=1 + len(siblings),
        )
        self.open = declared.open
        self.hops = {router: new_hop(router) for router in self._tags}
        self._paths = paths
        self._new_hop = new_hop
        self._counters = counters
        self._epochs = Epochs(config.fpac.rekey_seconds, config.fpac.drain_seconds)
        self._without_endpoint: list[int] = []
        self._has_route = False

    def inherit(self, routers: Iterable[Router]) -> None:
        """The hops of an earlier run. Those that are off the path must let go before we stamp again."""
        for router in routers:
            if router.address.version in self._paths.our_addresses:
                self.hops.setdefault(router, self._new_hop(router)).inherited = True

    def for_our_engine(self) -> Reservation | None:
        return self._for(OUR_TAG)

    def engine_lost(self) -> None:
        self._epochs.retire(barring=[OUR_TAG])

    def tick(self, installed: Reservation | None, usage: Usage, now: float) -> None:
        self._follow_path(now)
        for router, hop in self.hops.items():
            if hop.has_restarted():  # a verifier has lost its windows, and a sender its count too
                self._epochs.retire(barring=[self._tags[router]] if router in self._tags else [])
            if hop.in_conflict:
                self._epochs.retire(barring=range(self.terms.senders))
        self._instruct()
        if not self.open:
            self._rekey(installed, usage, now)
            self._instruct()
        for hop in self.hops.values():
            hop.tick(now)

    def status(self, installed: Reservation | None) -> tuple[ReservationState, list[HopStatus]]:
        hops = [hop.status() for hop in self.hops.values()]
        hops += [HopStatus(asn=asn, address=None, state="no_endpoint") for asn in self._without_endpoint]
        if not self._has_route:
            return "no_route", hops
        if not installed or not (self.open or installed.send is not None):
            return "waiting", hops
        return "active" if all(hop.state in ("admitted", "leaving") for hop in hops) else "partial", hops

    def _for(self, tag: int | None) -> Reservation | None:
        """What the sender with this tag, or a verifier, is to hold. Nothing, before the first secret."""
        if self.open:
            return self.terms
        if not any(self._epochs.secrets):
            return None
        send = None if tag is None else self._epochs.send(tag)
        return replace(self.terms, secrets=self._epochs.secrets, send=send, tag=tag or 0)

    def _instruct(self) -> None:
        for router, hop in self.hops.items():
            wanted = self._for(self._tags.get(router)) if hop.left_at is None else None
            hop.want(wanted or self.terms, release=wanted is None)

    def _rekey(self, installed: Reservation | None, usage: Usage, now: float) -> None:
        siblings = [self.hops[router] for router in self._tags]
        senders_agree = installed == self.for_our_engine() and all(hop.answered for hop in siblings)
        # Until senders agree, their counts may be those of the previous epoch.
        if senders_agree and (usage.worn or any(hop.latest and hop.latest.worn for hop in siblings)):
            self._epochs.retire()
        hops_agree = all(hop.answered and not hop.in_conflict for hop in self.hops.values())
        if self._epochs.advance(senders_agree, senders_agree and hops_agree and self._has_route, now):
            self._counters["secrets_used"] += 1

    def _follow_path(self, now: float) -> None:
        on_path = dict.fromkeys([*self._tags, *self._routers_on_path()])
        for router in on_path:
            if router not in self.hops:
                self.hops[router] = self._new_hop(router)
        for router, hop in list(self.hops.items()):
            if router in on_path:
                hop.left_at = None
            elif hop.left_at is None:
                hop.left_at = now
            elif hop.is_gone(now):
                del self.hops[router]

    def _routers_on_path(self) -> list[Router]:
        """The path is ours and each sibling's. An AS's routers are the advertised one and those it names."""
        asns = list(self._paths.upgraded(self.terms.destination))
        for sibling in self._tags:
            if answer := self.hops[sibling].latest:
                asns += self._paths.only_upgraded(answer.path)
        self._has_route = self._paths.route(self.terms.destination) is not None
        self._without_endpoint = []
        routers = []
        for asn in dict.fromkeys(asns):
            if not (advertised := self._paths.advertised(asn)):
                self._without_endpoint.append(asn)
                continue
            routers.append(advertised)
            if advertised in self.hops and (answer := self.hops[advertised].latest):
                routers += filter(self._paths.holds, (Router(asn, address) for address in answer.siblings))
        return routers
