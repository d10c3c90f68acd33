"""Section 8 of the Passport paper, one triple at a time. It shares only the routes with the fast model."""

from dataclasses import dataclass, replace

from passgate.analysis.routing import tree_to


def all_paths(topology, routing):
    trees = [tree_to(topology, it, routing) for it in range(len(topology))]
    return {(source, tree.destination): tree.path(source) for tree in trees for source in range(len(trees))}


@dataclass(frozen=True)
class Plain:
    paths: dict
    leaves: set
    mechanism: str
    attacker: str
    hosts: str
    compromised: set
    attacker_weights: list
    traffic: list
    upgraded: frozenset

    def is_router(self, m):
        return self.attacker == "router" and m in self.compromised

    def attackers(self, s):
        everyone = set(range(len(self.traffic))) - {s}
        return [
            m for m in everyone if self.hosts == "anywhere" or m not in self.upgraded or self.is_router(m)
        ]

    def can_spoof(self, m, s, d):
        if s == d:
            return s not in self.upgraded
        forged, true = self.paths[m, d], self.paths[s, d]
        if not forged:
            return False
        # Each upgraded AS that sees the packet, and the neighbour that it comes from.
        checks = [(z, came) for z, came in zip(forged, [None, *forged], strict=False) if z in self.upgraded]
        if self.is_router(m):
            checks = [(z, came) for z, came in checks if z != m]
        checkers = [z for z, _ in checks]

        if self.mechanism == "ingress":
            by_provider = m in self.leaves and m != d and forged[1] in checkers
            return not (m in checkers or by_provider or s in checkers)
        if s not in self.upgraded:
            return True
        if s in checkers:
            return False
        if self.mechanism == "save":
            return all(came is not None and came == self.interface(s, z, true) for z, came in checks)
        if not checks:
            return True
        sniffed = self.attacker == "omni-monitor" or (
            self.attacker != "host" and any(it in self.compromised for it in true[1:-1])
        )
        if not sniffed or any(z not in true or came != true[true.index(z) - 1] for z, came in checks):
            return False
        # The copy verifies everywhere. With suppression, an AS that has seen the original drops it.
        return not (self.mechanism == "passport+replay" and any(z in true for z in checkers))

    def interface(self, s, z, true):
        path = true if z in true else self.paths[s, z]
        return path[path.index(z) - 1] if path else None

    def security(self, s):
        """Equation 1, and the strong metric."""
        attackers = self.attackers(s)
        total = sum(self.attacker_weights[m] for m in attackers)
        benefit = strong = traffic = 0
        for d, weight in enumerate(self.traffic):
            if self.paths[s, d]:
                spoofers = sum(self.attacker_weights[m] for m in attackers if self.can_spoof(m, s, d))
                benefit += weight * (1 - spoofers / total if total else s in self.upgraded)
                strong += weight * (s in self.upgraded if s == d else spoofers == 0)
                traffic += weight
        return benefit / traffic, strong / traffic

    def gain(self, s):
        return replace(self, upgraded=self.upgraded | {s}).security(s)[0] - self.security(s)[0]

    def final_share(self, cost):
        legacy = set(range(len(self.traffic))) - self.upgraded
        willing = {s for s in legacy if self.gain(s) > cost}
        if willing:
            return replace(self, upgraded=self.upgraded | willing).final_share(cost)
        return len(self.upgraded) / len(self.traffic)
