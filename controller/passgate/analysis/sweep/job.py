"""What is sent to a worker, and the form in which results come back."""

import hashlib
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from passgate.errors import UserError

Result = dict[str, NDArray[Any]]
Function = Callable[[Any, Any, np.random.Generator], Mapping[str, ArrayLike]]

_PACKAGE = Path(__file__).parents[2]


@dataclass
class Job:
    """One sweep. It holds all that a worker needs, so a worker reads none of our files."""

    name: str
    function: Function
    shared: Any
    tasks: Sequence[Any]
    seed: int

    def __call__(self, index: int) -> bytes:
        """A task's random numbers depend on the seed, the sweep's name and its own index alone."""
        stream = np.random.SeedSequence(self.seed, spawn_key=(*self.name.encode(), index))
        return encode(self.function(self.shared, self.tasks[index], np.random.default_rng(stream)))

    @property
    def key(self) -> bytes:
        """Tells this sweep's results from those of the run's other sweeps."""
        function = self.function.__module__, self.function.__qualname__
        return hashlib.sha256(repr((self.name, function, self.tasks, self.seed)).encode()).digest()[:16]

    def __getstate__(self) -> tuple[str, dict[str, Any]]:
        return code_digest(), vars(self)

    def __setstate__(self, state: tuple[str, dict[str, Any]]) -> None:
        if state[0] != code_digest():
            raise UserError("a worker has another version of Passgate or NumPy: install the same on all")
        vars(self).update(state[1])


@cache
def code_digest() -> str:
    """Of NumPy's release and all our source: file readers and experiments shape what the tasks share."""
    digest = hashlib.sha256(repr(np.__version__.split(".")[:2]).encode())
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def encode(result: Mapping[str, ArrayLike]) -> bytes:
    """NumPy's own format, names and arrays by turns. Whatever would need a pickle is refused."""
    packed = io.BytesIO()
    for name, value in result.items():
        np.save(packed, name, allow_pickle=False)
        np.save(packed, np.asarray(value), allow_pickle=False)
    return packed.getvalue()


def decode(content: bytes) -> Result:
    packed, result = io.BytesIO(content), {}
    while packed.tell() < len(content):
        name = str(np.load(packed, allow_pickle=False))
        result[name] = np.load(packed, allow_pickle=False)
    return result
