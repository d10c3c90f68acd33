"""One target serves several parsers: an input's first byte chooses among them."""

import importlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

Check = Callable[[bytes], object]
Seeds = Callable[[], Iterable[bytes]]


class Parsers:
    def __init__(self) -> None:
        self.checks: list[tuple[Check, Seeds, tuple[type[Exception], ...]]] = []

    def add(self, seeds: Seeds, *refusals: type[Exception]) -> Callable[[Check], Check]:
        """Decorates a check. Anything that it raises, other than these documented errors, is a finding."""

        def register(check: Check) -> Check:
            self.checks.append((check, seeds, refusals))
            return check

        return register

    def feed(self, data: bytes) -> bool:
        """Whether the parser took it."""
        check, _, refusals = self.checks[int.from_bytes(data[:1]) % len(self.checks)]
        try:
            check(data[1:])
        except refusals:
            return False
        return True

    def seeds(self) -> list[bytes]:
        return [bytes([number]) + it for number, (_, seeds, _) in enumerate(self.checks) for it in seeds()]


@contextmanager
def never_refused() -> Iterator[None]:
    """For what follows once a parser has taken its input. Even a documented error is then a finding."""
    try:
        yield
    except Exception as error:
        raise AssertionError(f"{error!r} after the input was taken") from error


def load(name: str) -> Parsers:
    parsers: Parsers = importlib.import_module(f"fuzz.python.{name}_fuzz").PARSERS
    return parsers
