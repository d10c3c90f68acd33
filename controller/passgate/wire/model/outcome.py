"""What an element does with one frame."""

from dataclasses import dataclass

from passgate.wire.verdicts import VERDICTS


@dataclass(frozen=True)
class Outcome:
    reason: str
    # Pairs of an output and a frame, in order, as if every optional output were connected.
    emitted: tuple[tuple[int, bytes], ...]

    @classmethod
    def one(cls, reason: str, output: int, frame: bytes) -> "Outcome":
        return cls(reason, ((output, frame),))

    @property
    def verdict(self) -> str:
        return VERDICTS[self.reason]
