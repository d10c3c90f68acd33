"""The author's side: builds a chain of solutions for a document, and goes on where it was stopped."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from passgate.errors import UserError
from passgate.inputs import exists, open_bytes
from passgate.lan.timelock.puzzle import PublicKey
from passgate.lan.timelock.records import MAX_LINKS, Chain, Checkpoint, Link

CHECKPOINT_SECONDS = 10.0


def digest_of(document: Path) -> str:
    with open_bytes(document) as (stream, name):
        try:
            return hashlib.file_digest(stream, "sha256").hexdigest()
        except OSError as error:
            raise UserError(f"cannot read {name}: {error.strerror}") from None


class Solver:
    """The file at `path` holds the finished links, and a checkpoint beside it the one under way."""

    def __init__(self, document: str, path: Path, checkpoint_seconds: float = CHECKPOINT_SECONDS) -> None:
        self.path, self.checkpoint_path = path, Path(f"{path}.checkpoint")
        self._checkpoint_seconds = checkpoint_seconds
        self.chain = Chain.read(path) if exists(path) else Chain(document=document, links=[])
        if self.chain.document != document:
            raise _foreign(path, "is the solution for another document, or this one has changed")
        self._saved = self._read_checkpoint()

    @property
    def resumes_at(self) -> int:
        """The squarings of the next link that are done already."""
        return self._saved.squarings if self._saved else 0

    def in_order(self, keys: Sequence[PublicKey]) -> list[PublicKey]:
        """What is left of a chain with one link for each key."""
        for number, (link, key) in enumerate(zip(self.chain.links, keys, strict=False), 1):
            if link.key != key.fingerprint:
                raise _foreign(
                    self.path, f"has the key {link.key[:8]} at link {number}, and not the one named"
                )
        return _within_limit(keys)[len(self.chain.links) :]

    def up_to(self, credit: int, keys: Sequence[PublicKey]) -> list[PublicKey]:
        """The links that bring the chain to `credit`: the one under way, then the longest that still fit."""
        missing, chosen = credit - self.chain.credit, list[PublicKey]()
        longest_first = sorted(keys, key=lambda key: -key.credit)
        while missing > 0 and len(chosen) <= MAX_LINKS:
            fitting = next((key for key in longest_first if key.credit <= missing), longest_first[-1])
            chosen.append(fitting if chosen else self._under_way(keys) or fitting)
            missing -= chosen[-1].credit
        return _within_limit(chosen, len(self.chain.links))

    def without_end(self, keys: Sequence[PublicKey]) -> Iterator[PublicKey]:
        """Short links, so that little is lost when the author stops."""
        while len(self.chain.links) < MAX_LINKS:
            yield self._under_way(keys) or min(keys, key=lambda key: key.credit)

    def solve(self, key: PublicKey, report: Callable[[int], None] = lambda squarings: None) -> None:
        """Adds a link. Whatever ends it early leaves a checkpoint."""
        self._require_unchanged()
        index = len(self.chain.links)
        challenge = key.challenge(self.chain.context(index))
        saved = self._saved
        if saved and saved.key != key.fingerprint:
            raise _foreign(self.checkpoint_path, f"is a checkpoint for another key, {saved.key[:8]}")
        if saved and (saved.squarings > key.squarings or int(saved.value, 16) >= key.modulus):
            raise Checkpoint.damaged(self.checkpoint_path, "out of range")

        reached = (int(saved.value, 16), saved.squarings) if saved else (challenge, 0)
        self._save(key, *reached)  # at once, so that a folder which cannot be written costs no time
        due = time.monotonic() + self._checkpoint_seconds
        try:
            for reached in key.square(*reached):  # noqa: B020
                if time.monotonic() >= due:
                    self._save(key, *reached)
                    due = time.monotonic() + self._checkpoint_seconds
                report(reached[1])
        except KeyboardInterrupt:
            self._save(key, *reached)
            raise

        link = Link(
            key=key.fingerprint, credit_ms=key.credit, solution=f"{key.finish(challenge, reached[0]):x}"
        )
        self._require_unchanged()
        chain = Chain(document=self.chain.document, links=[*self.chain.links, link])
        chain.write(self.path)
        self.chain, self._saved = chain, None
        self.checkpoint_path.unlink(missing_ok=True)

    def _require_unchanged(self) -> None:
        if exists(self.path) and Chain.read(self.path) != self.chain:
            raise UserError(f"{self.path}: another solver has changed it meanwhile; run one at a time")

    def _under_way(self, keys: Sequence[PublicKey]) -> PublicKey | None:
        return next((key for key in keys if self._saved and key.fingerprint == self._saved.key), None)

    def _context_digest(self, index: int) -> str:
        return hashlib.sha256(self.chain.context(index)).hexdigest()

    def _save(self, key: PublicKey, value: int, squarings: int) -> None:
        index = len(self.chain.links)
        self._saved = Checkpoint(
            document=self.chain.document,
            key=key.fingerprint,
            link=index,
            context=self._context_digest(index),
            squarings=squarings,
            value=f"{value:x}",
        )
        self._saved.write(self.checkpoint_path)

    def _read_checkpoint(self) -> Checkpoint | None:
        path, links = self.checkpoint_path, self.chain.links
        if not exists(path):
            return None
        saved = Checkpoint.read(path)
        if saved.document != self.chain.document:
            raise _foreign(path, "is a checkpoint for another document, or this one has changed")
        if saved.link <= len(links) and saved.context == self._context_digest(saved.link):
            if saved.link == len(links):
                return saved
            if saved.key == links[saved.link].key:  # killed between writing the link and removing this
                path.unlink()
                return None
        raise _foreign(path, f"is a checkpoint for link {saved.link + 1} of another chain than {self.path}")


def _within_limit(keys: Sequence[PublicKey], finished: int = 0) -> list[PublicKey]:
    if finished + len(keys) > MAX_LINKS:
        raise UserError(f"a chain has at most {MAX_LINKS} links: use longer puzzles")
    return list(keys)


def _foreign(path: Path, cause: str) -> UserError:
    return UserError(f"{path}: {cause}; to start afresh, move it away or give another --out")
