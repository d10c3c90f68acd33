"""Who can spoof whom, and the security benefit that follows: sections 8.1, 8.2 and 8.4 of the paper.

The paper asks of every attacker M, source S and destination D whether M can spoof S at D. All routes to D
form a tree, so two passes over it add up the attackers for every S at once.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from passgate.analysis.adoption.routes import Routes
from passgate.analysis.as_arrays import Flags, Floats, Ints


class Mechanism(StrEnum):
    INGRESS = "ingress"
    SAVE = "save"
    PASSPORT = "passport"
    SUPPRESSION = "passport+replay"


class Attacker(StrEnum):
    HOST = "host"
    MONITOR = "monitor"
    OMNIPRESENT = "omni-monitor"
    ROUTER = "router"


class Hosts(StrEnum):
    """Where compromised hosts can be."""

    LEGACY = "legacy"
    ANYWHERE = "anywhere"


@dataclass(frozen=True, eq=False)
class Threat:
    attacker: Attacker
    weights: Floats  # P(M), up to a factor
    compromised: Flags  # the ASes with a Monitor or Router attacker
    hosts: Hosts = Hosts.LEGACY


@dataclass(frozen=True, eq=False)
class Model:
    routes: Routes
    mechanism: Mechanism
    threat: Threat

    def gains(self, upgraded: Flags) -> Floats:
        """ΔF of each legacy AS, in order."""
        sources = np.flatnonzero(~upgraded)
        stopped = self.exposure(upgraded, sources, adopted=False)
        stopped -= self.exposure(upgraded, sources, adopted=True)
        return self._mean_share(stopped, upgraded, sources) + self.routes.at_home[sources]

    def security(self, upgraded: Flags) -> tuple[Floats, Floats]:
        """Each AS's benefit F, and its strong security metric."""
        benefit, strong = np.empty((2, len(upgraded)))
        least = self.threat.weights[self.threat.weights > 0].min()
        for adopted in (False, True):
            sources = np.flatnonzero(upgraded == adopted)
            exposure = self.exposure(upgraded, sources, adopted=adopted)
            if adopted:
                alone = self._rivals(upgraded, sources) == 0
                benefit[sources] = np.where(alone, 1, 1 - self._mean_share(exposure, upgraded, sources))
            else:
                abroad = 1 - self.routes.at_home[sources]
                benefit[sources] = abroad - self._mean_share(exposure, upgraded, sources)
            safe = np.einsum("sd,sd->s", self.routes.abroad[sources], exposure < least / 2)
            strong[sources] = safe + adopted * self.routes.at_home[sources]
        return benefit, strong

    def exposure(self, upgraded: Flags, sources: Ints, *, adopted: bool) -> Floats:
        """The weight of the attackers that can spoof each source at each destination.

        With `adopted` each source in turn counts as upgraded, and without it the sources must be legacy ones.
        An entry means nothing if the source is the destination or has no route to it.
        """
        forest = self.routes.forest
        sent = self.threat.weights * (self._routers | ~upgraded)
        if self.mechanism is Mechanism.INGRESS:
            return self._past_ingress_filters(upgraded, sources, sent, adopted)
        if adopted:
            return self._past_checks(upgraded, sources, sent)
        present = self._present(upgraded)
        ases, columns = forest.strays
        routed = present.sum() - np.bincount(columns, present[ases], len(forest.destinations))
        exposure: Floats = routed - present[sources, None]
        return exposure

    def _past_ingress_filters(self, upgraded: Flags, sources: Ints, sent: Floats, adopted: bool) -> Floats:
        forest = self.routes.forest
        filterable = self.routes.topology.customers.degrees == 0

        def escaping(ases: Ints) -> Floats:
            filtered = upgraded[forest.owner][forest.next[ases]] & filterable[ases, None]
            weights: Floats = sent[ases, None] * ~filtered
            return weights

        senders = np.flatnonzero(sent)
        escaped = escaping(senders)
        arriving = forest.arriving(senders, escaped, np.ones(forest.nowhere + 1, bool))
        arriving[forest.nowhere] = 0
        totals = arriving[: len(forest.destinations)] + sent[forest.destinations]
        exposure: Floats = totals - (escaped if np.array_equal(sources, senders) else escaping(sources))
        if adopted:
            exposure -= arriving[forest.relay[sources]]
        return exposure

    def _past_checks(self, upgraded: Flags, sources: Ints, sent: Floats) -> Floats:
        """SAVE and Passport. A source's exposure is its next hop's, less what came through the source."""
        forest = self.routes.forest
        legacy = ~upgraded[forest.owner]
        legacy[forest.nowhere] = False
        senders = np.flatnonzero(sent)
        forwarded = forest.arriving(senders, sent[senders, None], legacy) * legacy
        leaving = forwarded + sent[forest.owner]

        # A forged packet must avoid every upgraded AS.
        exposed, counted = leaving[forest.column], forest.all_the_way(legacy)
        if self._followed.any():
            # One that passes for the source's own must avoid them only until it has joined the source's path.
            joining = leaving.copy()
            for level in forest.levels:
                parent = forest.parent[level]
                joining[level] += joining[parent] - legacy[parent] * leaving[level]
            exposed = np.where(self._followed, joining, exposed)
            counted = np.where(self._followed, legacy, counted)

        hops = forest.next[sources]
        exposure = exposed.take(hops)
        through = forwarded.take(forest.relay[sources])
        through += sent[sources, None]
        through *= counted.take(hops)
        exposure -= through
        if self.mechanism is Mechanism.SAVE:
            spoofed, columns, weights = self.routes.leaks.open(upgraded, sent, forwarded)
            row_of = np.full(len(upgraded), -1)
            row_of[sources] = np.arange(len(sources))
            rows = row_of[spoofed]
            asked = np.flatnonzero(rows >= 0)
            np.add.at(exposure.ravel(), rows[asked] * exposure.shape[1] + columns[asked], weights[asked])
        return exposure

    @cached_property
    def _followed(self) -> Flags:
        """For each relay: whether, for the sources behind it, a packet on their path is as good as theirs."""
        forest, attacker = self.routes.forest, self.threat.attacker
        if self.mechanism is Mechanism.SAVE:
            return np.ones(forest.nowhere + 1, bool)
        if self.mechanism is Mechanism.SUPPRESSION or attacker is Attacker.HOST:
            return np.zeros(forest.nowhere + 1, bool)
        if attacker is Attacker.OMNIPRESENT:
            return np.ones(forest.nowhere + 1, bool)
        honest = ~self.threat.compromised[forest.owner]
        honest[: len(forest.destinations)] = True  # only an AS in transit sniffs
        return ~forest.all_the_way(honest)

    @cached_property
    def _routers(self) -> Flags:
        """The attackers that their own AS cannot stop."""
        return self.threat.compromised & (self.threat.attacker is Attacker.ROUTER)

    def _present(self, upgraded: Flags) -> Floats:
        return self.threat.weights * (self._routers | ~upgraded | (self.threat.hosts is Hosts.ANYWHERE))

    def _rivals(self, upgraded: Flags, sources: Ints) -> Floats:
        """The weight of the attackers outside each source."""
        present = self._present(upgraded)
        rivals: Floats = present.sum() - present[sources]
        return rivals

    def _mean_share(self, weights: Floats, upgraded: Flags, sources: Ints) -> Floats:
        """These attackers' share of all, weighted by traffic. Where there are none at all, they are all."""
        rivals = self._rivals(upgraded, sources)
        sums = np.einsum("sd,sd->s", self.routes.abroad[sources], weights)
        shares: Floats = np.divide(sums, rivals, out=1 - self.routes.at_home[sources], where=rivals > 0)
        return shares
