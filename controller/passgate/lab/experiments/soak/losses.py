"""Tells the honest packets that an engine dropped from those that it could not have forwarded."""

from collections import Counter

from passgate.analysis import replay
from passgate.analysis.units import parse_duration
from passgate.lab.experiments.soak.scenario import Evidence
from passgate.lab.render.click import REPLAY_SETTINGS
from passgate.lab.traffic.soak.ledger import Loss

_FILTER = dict(setting.split() for setting in REPLAY_SETTINGS.split(","))
_JITTER = parse_duration("JITTER", _FILTER["JITTER"])
JITTER_SECONDS = _JITTER.total_seconds()
DEFAULT_HASHES = 11
CAUSES = ("link_down", "late", "overrun", "dropped")
# The longest that a packet can have waited in an engine when its link goes down.
WAITING_SECONDS = 5


def planned_false_positives() -> float:
    """The share of honest packets that a lab's filters drop at the rate for which they are planned."""
    planned = replay.plan(
        int(_FILTER["RATE"]),
        _JITTER,
        window=int(_FILTER["WINDOW"]),
        rotation=parse_duration("ROTATION", _FILTER["ROTATION"]),
        blocks=int(_FILTER["BLOCKS"]),
        hashes=DEFAULT_HASHES,
    )
    return planned.blocked.false_positives.mean


def explain(evidence: Evidence) -> list[tuple[str, str, Loss]]:
    """Each loss inside an engine, with its router and one of `CAUSES`. Whatever has no other is `dropped`."""
    explained = []
    for router, testimony in evidence.testimonies.items():
        counters = testimony["counters"]
        excused: Counter[tuple[str, bool]] = Counter()
        stale: Counter[str] = Counter()
        for loss in map(Loss._make, testimony["findings"]["losses"]):
            lane = (loss.peer, loss.inward)
            # A lane that drops all lets no later packet out, so `last` or `late` alone would excuse it.
            if any(
                it.start <= min(loss.last, loss.first + WAITING_SECONDS) and loss.first <= it.end
                for it in evidence.outages(router, loss.peer)
            ):
                cause = "link_down"
            elif loss.late and stale[loss.peer] + loss.packets <= _stale(counters, loss.peer):
                cause = "late"
                stale[loss.peer] += loss.packets
            elif excused[lane] + loss.packets <= _overruns(counters, *lane):
                cause = "overrun"
                excused[lane] += loss.packets
            else:
                cause = "dropped"
            explained.append((router, cause, loss))
    return explained


def by_cause(evidence: Evidence) -> dict[str, int]:
    explained = explain(evidence)
    return {cause: sum(loss.packets for _, it, loss in explained if it == cause) for cause in CAUSES}


def _stale(counters: dict[str, int], peer: str) -> int:
    return counters.get(f"to_{peer}/verify.reasons.replay_stale", 0)


def _overruns(counters: dict[str, int], peer: str, inward: bool) -> int:
    """The lane's frames for which the engine's socket or a queue had no room."""
    device, queues = (f"to-{peer}", ("to_linux/",)) if inward else (f"os-{peer}", ("to_wire/", "send/"))
    ours = tuple(f"to_{peer}/{name}" for name in queues)
    drops = (count for name, count in counters.items() if name.startswith(ours) and name.endswith(".drops"))
    return counters.get(f"{device}.missed", 0) + sum(drops)
