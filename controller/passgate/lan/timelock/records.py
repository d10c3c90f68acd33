"""The three JSON files: a private key, a chain of solutions, and a checkpoint."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.inputs import read_text
from passgate.lan.timelock.durations import LONGEST
from passgate.lan.timelock.puzzle import MAX_BITS
from passgate.tomlfile import explain, format_place

VERSION = 1
MAX_LINKS = 1000
_MAX_FILE_BYTES = 4 << 20

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Number = Annotated[str, Field(pattern=r"^[0-9a-f]+$", max_length=MAX_BITS // 4, repr=False)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Record(_Strict):
    """A file's own fields, which follow its format and version, and are followed by their checksum.

    Any number looks like a step of a puzzle, so without the checksum a damaged one would cost hours.
    """

    KIND: ClassVar[str]
    PRIVATE: ClassVar[bool] = False

    def encode(self) -> bytes:
        head = {"format": f"passgate timelock {self.KIND}", "version": VERSION}
        document = head | self.model_dump() | {"checksum": self._checksum()}
        return json.dumps(document, indent=2).encode() + b"\n"

    def write(self, path: Path) -> None:
        write_atomically(path, self.encode(), self.PRIVATE)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            document = json.loads(read_text(path, _MAX_FILE_BYTES))
        except (ValueError, RecursionError):
            raise cls.damaged(path, "not JSON") from None
        if not isinstance(document, dict) or document.pop("format", None) != f"passgate timelock {cls.KIND}":
            raise UserError(f"{path}: is not a time-lock {cls.KIND}")
        version, checksum = document.pop("version", None), document.pop("checksum", None)
        if isinstance(version, int) and version > VERSION:
            raise UserError(f"{path}: has version {version}, from a newer Passgate; this one reads {VERSION}")
        if version != VERSION:
            raise cls.damaged(path, "no version")
        try:
            record = cls.model_validate(document)
        except ValidationError as error:
            place, cause = explain(error, document)
            raise cls.damaged(path, f"{format_place(place)!r}: {cause}") from None
        if checksum != record._checksum():
            raise cls.damaged(path, "wrong checksum")
        return record

    @classmethod
    def damaged(cls, path: Path, cause: str) -> UserError:
        return UserError(f"{path}: damaged {cls.KIND} ({cause}); restore it, or move it away")

    def _checksum(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


class KeyRecord(Record):
    KIND = "key"
    PRIVATE = True

    squarings: int
    credit_ms: int
    z: Number
    p: Number
    q: Number
    d: Number


class Link(_Strict):
    key: Digest
    credit_ms: int = Field(ge=1, le=LONGEST)  # for the solver's own sums: a verifier takes the key's
    solution: Number


class Chain(Record):
    KIND = "solution"

    document: Digest
    links: list[Link] = Field(max_length=MAX_LINKS)

    @property
    def credit(self) -> int:
        return sum(link.credit_ms for link in self.links)

    def context(self, index: int) -> bytes:
        """What the challenge of that link is made from. It cannot be known before the last link is solved."""
        context = bytes.fromhex(self.document) + index.to_bytes(4)
        if index == 0:
            return context
        return context + int(self.links[index - 1].solution, 16).to_bytes(MAX_BITS // 8)


class Checkpoint(Record):
    KIND = "checkpoint"

    document: Digest
    key: Digest
    link: int = Field(ge=0, lt=MAX_LINKS)
    context: Digest  # a hash of the link's
    squarings: int = Field(ge=0)
    value: Number
