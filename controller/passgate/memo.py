"""A cache whose memory is bounded, whatever the size of the arguments that input brings."""

from collections.abc import Callable
from typing import TypeVar

Argument = TypeVar("Argument")
Result = TypeVar("Result")

_OVERHEAD = 48  # what an entry weighs besides its argument


class Memo(dict[Argument, Result]):
    """`memo[x]` is `function(x)`. It starts afresh when the arguments outweigh the limit."""

    def __init__(
        self, function: Callable[[Argument], Result], weigh: Callable[[Argument], int], limit: int
    ) -> None:
        self._function, self._weigh, self._limit = function, weigh, limit
        self._weight = 0

    def __missing__(self, argument: Argument) -> Result:
        result = self._function(argument)
        if self._weight > self._limit:
            self.clear()
            self._weight = 0
        self._weight += self._weigh(argument) + _OVERHEAD
        self[argument] = result
        return result
