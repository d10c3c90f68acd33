"""Reservations in the language of docs/fpac.md, and what a data plane counts for each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from ipaddress import ip_network

from passgate.dataplane.tables import preamble
from passgate.wire.reservation import Name, Reservation

MAX_RESERVATIONS = 4096  # in one router


@dataclass(frozen=True, slots=True)
class Usage:
    """One reservation's packets at one router."""

    admitted: int = 0
    forged: int = 0
    replayed: int = 0
    over_rate: int = 0
    sent: int = 0  # by this router, in the epoch that it stamps with
    limit: int = 0  # of `sent`

    @property
    def worn(self) -> bool:
        """Whether it is time for a new secret."""
        return self.sent > self.limit // 2


def reservation_lines(
    reservations: Iterable[Reservation], released: Iterable[Name] = (), *, replace: bool = False
) -> Iterator[str]:
    """Lines of the reservation language, each with its newline. They hold secrets: never log them."""
    yield from preamble(replace)
    for source, number in released:
        yield f"release {source} {number}\n"
    for it in reservations:
        words = [f"reserve {it.source} {it.number} to={it.destination} rate={it.rate} burst={it.burst}"]
        words += [f"profile={it.profile} senders={it.senders}"]
        words += [f"secret{epoch}={secret.raw.hex()}" for epoch, secret in enumerate(it.secrets) if secret]
        words += [word for word, is_set in [("open", it.open), ("attached", it.attached)] if is_set]
        if it.send is not None:
            words.append(f"send={it.send} tag={it.tag}")
        yield " ".join(words) + "\n"


def parse_usage(status: str) -> dict[Name, Usage]:
    """Reads FpacState's `status` handler."""
    usage = {}
    for line in status.splitlines():
        source, number, *words = line.split()
        counts = dict(word.split("=") for word in words)
        usage[Name(ip_network(source), int(number))] = Usage(*(int(counts[it.name]) for it in fields(Usage)))
    return usage
