"""Holds the engines' counters to one another, and to the frames that the witnesses saw."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from passgate.lab.experiments.soak.scenario import Evidence
from passgate.lab.traffic.soak.frames import Kind

UNSOUND_REASONS = ("truncated", "bad_header", "bad_checksum")

# The ways through a port, as in configs/ports.click, each from the interface on which it starts.
EXTERNAL_WAYS = {
    "to": ("arriving", "verify", "repair", "local"),
    "os": ("leaving", "codes/stamp", "stamp", "strip"),
}
HOST_WAYS = {"to": ("check",), "os": ("leaving", "repair", "strip")}


class Entry(NamedTuple):
    """A count, and what other evidence says that it must be."""

    what: str
    counted: int
    least: int
    most: int

    @property
    def holds(self) -> bool:
        return self.least <= self.counted <= self.most


def _equal(what: str, counted: int, expected: int) -> Entry:
    return Entry(what, counted, expected, expected)


def among_counters(evidence: Evidence) -> Iterator[Entry]:
    for router, testimony in evidence.testimonies.items():
        counters = Counter(testimony["counters"])
        yield _equal(f"{router}: frames unaccounted for", counters["unaccounted"], 0)
        for element in (name.removesuffix(".count") for name in counters if name.endswith(".count")):
            for handler in (f"{element}.verdicts", f"{element}.reasons"):
                parts = sum(count for name, count in counters.items() if name.startswith(f"{handler}."))
                yield _equal(f"{router}: {handler}", parts, counters[f"{element}.count"])
        for peer in _peers(counters):
            for side, way in (HOST_WAYS if f"to_{peer}/check.count" in counters else EXTERNAL_WAYS).items():
                onward = counters[f"{side}-{peer}.received"]
                for element in (f"to_{peer}/{step}" for step in way):
                    yield _equal(f"{router}: {element}.count", counters[f"{element}.count"], onward)
                    aside = counters[f"{element}.verdicts.dropped"] + counters[f"{element}.reasons.control"]
                    onward = counters[f"{element}.count"] - aside


def against_the_wire(evidence: Evidence) -> Iterator[Entry]:
    for router, testimony in evidence.testimonies.items():
        for peer in _peers(Counter(testimony["counters"])):
            for entry in _port_entries(evidence, router, peer):
                yield entry._replace(what=f"{router}: {entry.what}")


def _port_entries(evidence: Evidence, router: str, peer: str) -> Iterator[Entry]:
    testimony = evidence.testimonies[router]
    counters, findings = Counter(testimony["counters"]), testimony["findings"]
    wire, linux = f"to-{peer}", f"os-{peer}"
    seen = {device: Counter(findings["frames"].get(device, {})) for device in (wire, linux)}
    for device, opposite in ((wire, linux), (linux, wire)):
        taken = counters[f"{device}.received"] + counters[f"{device}.missed"]
        yield _equal(f"{device}.received and missed", taken, seen[device]["in"])
        sent, failed, left = counters[f"{device}.sent"], counters[f"{device}.failed"], seen[device]["out"]
        if evidence.outages(router, peer):
            # Without a carrier, Linux takes a frame and shows it to no one, or shows it and refuses it.
            yield Entry(f"{device}.sent and failed", sent + failed, left, seen[opposite]["in"])
        else:
            yield _equal(f"{device}.sent", sent, left + seen[device]["repeated"])

    judge = f"to_{peer}/check" if f"to_{peer}/check.count" in counters else f"to_{peer}/verify"
    unsound = Kind.UNSOUND.among(findings["arrived"].get(peer, {}))
    counted = sum(counters[f"{judge}.reasons.{reason}"] for reason in UNSOUND_REASONS)
    yield Entry(f"{judge}: unsound packets", counted, unsound - counters[f"{wire}.missed"], unsound)
    if judge.endswith("verify"):
        # A packet for the router itself loses its shim before the witness sees it.
        hidden = counters[f"to_{peer}/local.count"] - counters[f"to_{peer}/local.reasons.untouched"]
        hidden += counters[f"{linux}.sent"] + counters[f"{linux}.failed"] - seen[linux]["out"]
        hidden += counters[f"to_{peer}/to_linux/queue.drops"]
        verified = seen[linux]["verified"]
        yield Entry(f"{judge}: verified", counters[f"{judge}.verdicts.verified"], verified, verified + hidden)


def _peers(counters: Counter[str]) -> list[str]:
    names = (name for name in counters if name.startswith("to-") and name.endswith(".received"))
    return [name.removeprefix("to-").removesuffix(".received") for name in names]
