"""The clock that the engine sees: the capture's own, without its long pauses.

Merged captures leap by years, and sequence numbers wrap half way after 248 days, when old copies would look
new. Any pause of a day empties every window and filter just as well.
"""

from passgate.dataplane.pcap.reader import NANOSECONDS

_LONGEST_PAUSE = 86_400 * NANOSECONDS
_CYCLE = (1 << 32) * NANOSECONDS // 100  # of the sequence numbers, at 10 ms each
# Click reads a timestamp's seconds as signed, which ends in 2038.
_LATEST_START = (1 << 31) * NANOSECONDS - _CYCLE


class Clock:
    def __init__(self) -> None:
        self._first: int | None = None
        self._latest = 0
        self._left_out = 0
        self._cycles = 0  # taken off a late capture, which leaves its sequence numbers as they are

    def read(self, timestamp: int) -> int:
        """Takes each packet's timestamp in turn."""
        if self._first is None:
            self._first = self._latest = timestamp
            self._cycles = max((timestamp - _LATEST_START) // _CYCLE + 1, 0)
        self._left_out += max(timestamp - self._latest - _LONGEST_PAUSE, 0)
        self._latest = max(self._latest, timestamp)
        return max(timestamp - self._left_out, self._first) - self._cycles * _CYCLE

    @property
    def wrapped(self) -> bool:
        return self._first is not None and self._latest - self._left_out - self._first >= _CYCLE // 2
