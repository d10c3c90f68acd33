"""Follows the memory of a lab's engines and controllers."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from passgate.lab.experiments.soak.scenario import Life
from passgate.lab.lab import Lab

DAEMONS = ("engine", "controller")
SAMPLE_SECONDS = 1
MIB = 1 << 20


class Memory:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._due = 0.0
        self._lives: dict[tuple[str, str, int], Life] = {}

    @property
    def lives(self) -> list[Life]:
        return list(self._lives.values())

    def sample(self, now: float, out: str | None) -> None:
        """Takes a sample if one is due, without the controller of the router `out`."""
        if now < self._due:
            return
        self._due = now + SAMPLE_SECONDS
        sizes = family_sizes(self._lab.proc)
        for service in self._lab.services():
            if (
                service.name in DAEMONS
                and service.pid
                and (service.node, service.name) != (out, "controller")
            ):
                if service.exit_status is not None and not out:
                    self._lab.require_services()
                name = (service.node, service.name)
                life = self._lives.setdefault((*name, service.pid), Life(*name, []))
                life.samples.append((now, sizes[service.pid]))
                if service.node == out:
                    life.replacing.add(now)


def family_sizes(proc: Path) -> Counter[int]:
    """Each process's bytes together with its descendants'. Pages of files come and go, and do not count."""
    parents, own = {}, {}
    for status in proc.glob("[0-9]*/status"):
        with suppress(OSError):  # it has just ended
            fields = dict(re.findall(r"^(PPid|RssAnon|RssShmem|VmSwap):\s*(\d+)", status.read_text(), re.M))
            pid = int(status.parent.name)
            parents[pid] = int(fields.pop("PPid"))
            own[pid] = 1024 * sum(map(int, fields.values()))
    sizes: Counter[int] = Counter()
    for pid, size in own.items():
        ancestor = pid
        while ancestor in parents:
            sizes[ancestor] += size
            ancestor = parents[ancestor]
    return sizes


def warm(life: Life, warm_up: int) -> list[tuple[float, int]]:
    """The warm-up is counted in samples, so a stall of the machine does not use it up."""
    return [it for it in life.samples[warm_up // SAMPLE_SECONDS :] if it[0] not in life.replacing]


def growth(lives: list[Life], daemon: str, warm_up: int) -> float:
    """In MiB, the most by which any such process came to exceed its size at the end of its warm-up."""
    runs = ([size for _, size in warm(life, warm_up)] for life in lives if life.daemon == daemon)
    return max((max(sizes) - sizes[0] for sizes in runs if sizes), default=0) / MIB


def longest_watch(lives: list[Life], daemon: str, warm_up: int) -> float:
    runs = (warm(life, warm_up) for life in lives if life.daemon == daemon)
    return max((samples[-1][0] - samples[0][0] for samples in runs if samples), default=0)
