"""Things that are done again and again."""

import math


class Pace:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._last = seconds, -math.inf

    def due(self, now: float) -> bool:
        """True at first, then once in each interval, and at once if the clock has been set back."""
        if self._last <= now < self._last + self._seconds:
            return False
        self._last = now
        return True

    def hurry(self) -> None:
        self._last = -math.inf

    def wait(self, now: float) -> float:
        return min(max(0.0, self._last + self._seconds - now), self._seconds)
