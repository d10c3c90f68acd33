"""What keeps strangers' packets from costing a receiver memory, or its key server work."""

import math
import threading
from collections.abc import Callable

from passgate.errors import UserError
from passgate.piskes.client import Grant, KeyClient, NoKeyError, NotDeployedError, Wanted

WINDOW_SECONDS = 5.0
CAPACITY = 1 << 19  # packets remembered, at about 80 bytes each
FETCHES_PER_SECOND = 50.0
FAILING_SHARE = 0.1  # of a receiver's time may go to waiting for keys that never come


class RejectedError(UserError):
    """A packet that does not prove its sender. `reason` is one of those in docs/piskes-hosts.md."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"the packet is rejected: {reason}")
        self.reason = reason


class ReplayMemory:
    """Lets each MAC through once. It is exact, so past its capacity it must refuse what is new."""

    def __init__(self, window: float, capacity: int, clock: Callable[[], float], not_before: float) -> None:
        if not 0 < window <= 3600:
            raise UserError(f"a window of {window} s is not above 0 and up to 3600")
        if capacity < 1:
            raise UserError(f"a capacity of {capacity} holds no packet")
        self._window, self._capacity, self._clock = window, capacity, clock
        self._oldest = math.floor(not_before * 1000)  # never falls, even if the clock does
        self._by_second: dict[int, set[int]] = {}
        self._lock = threading.Lock()
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def require_recent(self, milliseconds: int) -> None:
        now = self._clock()
        with self._lock:
            self._require_recent(milliseconds, now)

    def admit(self, mac: bytes, milliseconds: int) -> None:
        """The MAC must be right, or a forgery could shut out its original."""
        now, name = self._clock(), int.from_bytes(mac[:8])
        with self._lock:
            self._require_recent(milliseconds, now)
            if name in self._by_second.get(milliseconds // 1000, ()):
                raise RejectedError("replayed")
            if self._size == self._capacity:
                raise RejectedError("overloaded")
            self._by_second.setdefault(milliseconds // 1000, set()).add(name)
            self._size += 1

    def _require_recent(self, milliseconds: int, now: float) -> None:
        former, self._oldest = self._oldest, max(self._oldest, math.floor((now - self._window) * 1000))
        if former // 1000 < self._oldest // 1000:
            for second in [it for it in self._by_second if it < self._oldest // 1000]:
                self._size -= len(self._by_second.pop(second))
        if not self._oldest <= milliseconds <= (now + self._window) * 1000:
            raise RejectedError("stale")


class Fetcher:
    """Gets keys for packets that are not verified yet. Anyone can send those, so fetches are rationed."""

    def __init__(self, keys: KeyClient, clock: Callable[[], float]) -> None:
        self._keys, self._clock = keys, clock
        self._allowance, self._since = FETCHES_PER_SECOND, clock()
        self._lock = threading.Lock()

    def get(self, wanted: Wanted, at: float) -> Grant:
        if grant := self._keys.cached(wanted, at):
            return grant
        with self._lock:
            earlier, self._since = self._since, self._clock()
            earned = max(self._since - earlier, 0) * FETCHES_PER_SECOND
            self._allowance = min(self._allowance + earned, FETCHES_PER_SECOND)
            if self._allowance < 1:
                raise RejectedError("overloaded")
            self._allowance -= 1
            begun = self._since
        try:
            return self._keys.get(wanted, at)
        except NotDeployedError:
            raise RejectedError("wrong_origin") from None
        except NoKeyError as error:
            # One packet in the name of an AS that does not answer holds the receiver up for seconds.
            with self._lock:
                waited = max(self._clock() - begun, 0)
                self._allowance -= waited / FAILING_SHARE * FETCHES_PER_SECOND
            raise RejectedError("no_key") from error
