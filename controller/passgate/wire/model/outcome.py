"""What an element does with one frame."""

from dataclasses import dataclass

from passgate.wire.verdicts import VERDICTS


@dataclass(frozen=True)
class Outcome:
    reason: str
    # Pairs of an output and a frame, in order, as if every optional output were connected.
    emitted: tuple[tuple[int, bytes], ...]
    spared: bool = False  # only the mode kept it from being dropped

    @classmethod
    def one(cls, reason: str, output: int, frame: bytes, *, spared: bool = False) -> "Outcome":
        return cls(reason, ((output, frame),), spared)

    @property
    def verdict(self) -> str:
        return "demoted" if self.spared else VERDICTS[self.reason]
