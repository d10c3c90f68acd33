"""Reservations, and what a router remembers about each: the model of FpacState."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from passgate.wire.keys import Key
from passgate.wire.model.fpac.cipher import CodeCipher
from passgate.wire.model.ip import Network, Packet
from passgate.wire.shim import DEFAULT_PROTOCOL

WINDOW = 2048
_JUMPS_TO_CONFIRM = 3
# Tokens are counted in billionths of a bit, so that a nanosecond adds a whole number of them.
_TOKENS_PER_BYTE = 8 * 10**9


@dataclass(frozen=True)
class Reservation:
    """One `reserve` line."""

    source: Network
    number: int
    to: Network
    rate: int
    burst: int | None = None
    secrets: Mapping[int, Key] = field(default_factory=dict)  # by epoch; an open reservation has none
    profile: str = "aes"
    attached: bool = False
    senders: int = 1
    send: int | None = None
    tag: int = 0
    count: int = 0


class Window:
    """The positions that one sender has used in one epoch."""

    def __init__(self) -> None:
        self._highest = -1
        self._seen: set[int] = set()
        self._jumps: list[int] = []

    def refusal(self, position: int, *, confirm_jumps: bool) -> str | None:
        """The reason for refusing an authentic position. Without one, it is now seen."""
        if position in self._seen or position <= self._highest - WINDOW:
            return "fpac_replayed"
        taken = [position]
        if confirm_jumps and position > self._highest + WINDOW:
            if position in self._jumps:
                return "fpac_replayed"
            joins = self._jumps and abs(position - self._jumps[0]) < WINDOW
            self._jumps = [*self._jumps, position] if joins else [position]
            if len(self._jumps) < _JUMPS_TO_CONFIRM:
                return "fpac_jump"
            taken, self._jumps = self._jumps, []
        self._seen.update(taken)
        self._highest = max(self._highest, *taken)
        return None


class Bucket:
    def __init__(self, rate: int, burst: int | None) -> None:
        self._rate = rate
        self._tokens = self._capacity = (max(rate // 80, 3000) if burst is None else burst) * _TOKENS_PER_BYTE
        self._clock = 0

    def take(self, size: int, now: int) -> bool:
        elapsed = max(now - self._clock, 0)
        self._clock += elapsed
        self._tokens = min(self._tokens + elapsed * self._rate, self._capacity)
        if self._tokens < size * _TOKENS_PER_BYTE:
            return False
        self._tokens -= size * _TOKENS_PER_BYTE
        return True


class Entry:
    """A reservation in a router's table."""

    def __init__(self, terms: Reservation) -> None:
        self.terms = terms
        self.ciphers = {e: CodeCipher(key, terms.profile, terms.senders) for e, key in terms.secrets.items()}
        self.windows: defaultdict[tuple[int, int], Window] = defaultdict(Window)  # by epoch and tag
        self.bucket = Bucket(terms.rate, terms.burst)
        self.count = terms.count


class FpacState:
    def __init__(self, reservations: Iterable[Reservation], protocol: int = DEFAULT_PROTOCOL) -> None:
        self._entries = [Entry(terms) for terms in reservations]
        self.protocol = protocol

    def matches(self, packet: Packet) -> Iterator[Entry]:
        """In the table's order."""
        for entry in self._entries:
            if packet.source in entry.terms.source and packet.destination in entry.terms.to:
                yield entry
