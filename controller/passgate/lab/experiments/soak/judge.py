"""Whether the run put the routers to the test, and whether they passed it."""

from collections import Counter

from passgate.lab.experiments.soak import accounts, losses, memory
from passgate.lab.experiments.soak.scenario import BACKUP, HOSTS, Evidence, FaultKind, SoakScenario
from passgate.lab.results import Claim, claim
from passgate.lab.traffic.soak.frames import SPOOFED, Kind

MIN_VERIFIED = 0.75
FAULT_NAMES: dict[FaultKind, str] = {"rekey": "Re-keys", "flap": "Link flaps", "kill": "Controllers killed"}
FPAC_REASONS = ("fpac_ok", "fpac_forged", "fpac_replayed")


def checks(evidence: Evidence) -> list[Claim]:
    """A witness that missed a frame may have missed the one that mattered."""
    overlooked = sum(testimony["overlooked"] for testimony in evidence.testimonies.values())
    return [claim("Frames that a witness missed", overlooked, "=", 0)]


def claims(evidence: Evidence, scenario: SoakScenario) -> list[Claim]:
    stamped = Kind.LEGITIMATE.among(arrivals(evidence, at_hosts=False))
    bounds = {"engine": scenario.engine_growth_mib, "controller": scenario.controller_growth_mib}
    return [
        claim("Forged packets that a router verified", evidence.total("forged_verified"), "=", 0),
        claim("Forged packets that passed a source check", evidence.total("forged_from_host"), "=", 0),
        claim("Forged packets that reached a host", evidence.total("forged_to_host"), "=", 0),
        claim("Packets that a router verified again", evidence.total("verified_twice"), "=", 0),
        claim(
            "Honest packets that a router dropped",
            losses.by_cause(evidence)["dropped"],
            "<=",
            losses.planned_false_positives() * stamped,
        ),
        claim(
            "Counters that disagree with one another",
            sum(not entry.holds for entry in accounts.among_counters(evidence)),
            "=",
            0,
        ),
        claim(
            "Counters that disagree with the wire",
            sum(not entry.holds for entry in accounts.against_the_wire(evidence)),
            "=",
            0,
        ),
        *(
            claim(
                f"Most that any {daemon} grew, in MiB",
                memory.growth(evidence.lives, daemon, evidence.warm_up_seconds),
                "<=",
                bound,
            )
            for daemon, bound in bounds.items()
        ),
        claim("Things that did not recover from a fault", len(evidence.unmended), "=", 0),
        *_not_vacuous(evidence, scenario),
    ]


def arrivals(evidence: Evidence, at_hosts: bool) -> Counter[str]:
    """By kind and family, at the source checks or at the verifiers."""
    total: Counter[str] = Counter()
    for testimony in evidence.testimonies.values():
        for peer, kinds in testimony["findings"]["arrived"].items():
            total.update(kinds if (peer in HOSTS) == at_hosts else {})
    return total


def _not_vacuous(evidence: Evidence, scenario: SoakScenario) -> list[Claim]:
    judged, checked = arrivals(evidence, at_hosts=False), arrivals(evidence, at_hosts=True)
    fewest = min(judged[name] for kind in Kind for name in kind.names)
    from_hosts = sum(kind.among(checked) for kind in SPOOFED)
    watched = min(memory.longest_watch(evidence.lives, it, evidence.warm_up_seconds) for it in memory.DAEMONS)
    found = [
        claim(
            "Fraction of legitimate packets that arrived verified",
            evidence.total("verified") / max(1, sum(evidence.sent)),
            ">=",
            MIN_VERIFIED,
        ),
        claim("Fewest frames of a kind and family that met a verifier", fewest, ">=", 1),
        claim("Spoofed packets that met a source check", from_hosts, ">=", 1),
        claim(
            "Fewest of the admitted, forged and replayed FPAC codes",
            min(evidence.counted(f".reasons.{reason}") for reason in FPAC_REASONS),
            ">=",
            1,
        ),
        claim("Seconds for which an engine and a controller were watched warm", watched, ">=", 1),
    ]
    for kind in scenario.faults:
        if kind == "flap":
            name, count = "Link flaps", sum(fault.kind == kind for fault in evidence.faults)
            found.append(claim("Legitimate packets that took the backup path", _rerouted(evidence), ">=", 1))
        else:
            name, count = f"{FAULT_NAMES[kind]} between a packet and its replay", _spanned(evidence, kind)
        found.append(claim(name, count, ">=", 1))
    return found


def _rerouted(evidence: Evidence) -> int:
    ports = (it["findings"]["arrived"].get(BACKUP, Counter()) for it in evidence.testimonies.values())
    return sum(map(Kind.LEGITIMATE.among, ports))


def _spanned(evidence: Evidence, kind: FaultKind) -> int:
    """The faults after whose end a verifier met a copy of a packet from before their start."""
    return sum(
        any(
            sent < fault.start
            for testimony in evidence.testimonies.values()
            for sent in testimony["findings"]["oldest_replay"][int(fault.end) + 1 :]
        )
        for fault in evidence.faults
        if fault.kind == kind
    )
