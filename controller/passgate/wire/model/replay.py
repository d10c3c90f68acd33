"""Replay suppression: the model of ReplayFilter. Exact sets stand for its Bloom filters, so it has no false
positives. Times are in nanoseconds."""

from dataclasses import dataclass, field, replace

from passgate.wire.keys import Key
from passgate.wire.shim import NONCE_COUNTER_BITS, SEQUENCE_NUMBERS, Shim

MILLISECOND = 10**6

# Source AS, sequence number, nonce, previous AS (None at a destination), and whether the copy was demoted.
_Identity = tuple[int, int, int, int | None, bool]


def _lead(number: int, other: int) -> int:
    """How far `number` is ahead of `other`; negative if it is behind."""
    half = SEQUENCE_NUMBERS // 2
    return (number - other + half) % SEQUENCE_NUMBERS - half


@dataclass
class _Window:
    key: Key
    base: int
    since: int
    highest: int  # that was accepted
    floor: int | None = None  # the highest from before a restart, until the window has passed it


@dataclass
class ReplayFilter:
    interval: int = 10 * MILLISECOND  # T
    delay: int | None = None  # Δ
    window: int = 11  # M
    filters: int = 2  # N
    rotation: int = 150 * MILLISECOND  # L
    sources: int = 500_000
    _start: int | None = None  # the time of the first checked packet
    _clock: int = 0  # since then
    # By source AS, stamper id, the source's parity and ours.
    _windows: dict[tuple[int, int, int, int], _Window] = field(default_factory=dict)
    _written_in_turn: dict[_Identity, int] = field(default_factory=dict)

    def refusal(
        self, source_as: int, shim: Shim, key: Key, parity: int, previous_as: int | None, now: int
    ) -> str | None:
        """Why a packet whose MAC has verified under `key` is refused. If it is not, it is now seen."""
        if self._start is None:
            self._start = now
        self._clock = max(self._clock, now - self._start)
        name = (source_as, shim.nonce >> NONCE_COUNTER_BITS, shim.source_parity, parity)
        window = self._windows.get(name)
        if window is None and len(self._windows) >= self.sources:
            return "replay_table_full"
        if window is None or window.key != key:
            window = self._windows[name] = _Window(key, shim.sequence, self._clock, shim.sequence)
        if not self._within(window, shim.sequence):
            return "replay_stale"
        packet = (source_as, shim.sequence, shim.nonce, previous_as)
        if self._holds((*packet, False)) or (shim.demoted and self._holds((*packet, True))):
            return "replay_duplicate"
        self._written_in_turn[(*packet, shim.demoted)] = self._turn
        if _lead(shim.sequence, window.highest) > 0:
            window.highest = shim.sequence
        return None

    def restarted(self) -> "ReplayFilter":
        """The filter of a new process with the same FILE."""
        windows = {n: _Window(w.key, w.highest, 0, w.highest, w.highest) for n, w in self._windows.items()}
        return replace(self, _start=None, _clock=0, _windows=windows, _written_in_turn={})

    def _within(self, window: _Window, number: int) -> bool:
        step = self.interval + (self.interval // 10 if self.delay is None else self.delay)
        current = window.base + (self._clock - window.since) // step
        if _lead(number, current) > 0:
            window.base, window.since, current = number, self._clock, number
        if window.floor is not None and _lead(current, window.floor) > self.window:
            window.floor = None
        return _lead(number, current) >= -self.window and (
            window.floor is None or _lead(number, window.floor) > 0
        )

    def _holds(self, identity: _Identity) -> bool:
        turn = self._written_in_turn.get(identity)
        return turn is not None and self._turn - turn < self.filters

    @property
    def _turn(self) -> int:
        return self._clock // self.rotation
