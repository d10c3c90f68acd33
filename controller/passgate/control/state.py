"""The state directory: what the controller must still know after a restart.

`identity.json` is the same on every border router of an AS. The other files are this router's own.
A file that cannot be understood stops the controller and is left as it is.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from passgate.errors import UserError
from passgate.files import make_private_directory, write_atomically
from passgate.inputs import read_bytes
from passgate.tomlfile import Mistake, explain, format_place
from passgate.wire.attribute import KeyAttribute
from passgate.wire.keys import PrivateValue
from passgate.wire.verdicts import Mode

IDENTITY_FILE = "identity.json"
PEERS_FILE = "peers.json"
ROTATION_FILE = "rotation.json"
MODE_FILE = "mode.json"
MAX_BYTES = 1 << 20
MAX_PEERS_BYTES = 160 << 20  # above what the most peers of a key ring take
_VERSION = 1


@dataclass(frozen=True)
class Identity:
    """An AS's private values."""

    asn: int
    serial: int
    parity: int  # of the new value
    stamp_parity: int  # of the value to stamp with: the old one's during a re-key's hold-down
    new: PrivateValue
    old: PrivateValue | None = None

    @classmethod
    def generate(cls, asn: int) -> Self:
        return cls(asn=asn, serial=int(time.time()), parity=0, stamp_parity=0, new=PrivateValue.generate())

    @property
    def values(self) -> dict[int, PrivateValue]:
        """The private values by parity."""
        return {self.parity: self.new} | ({1 - self.parity: self.old} if self.old else {})


@dataclass(frozen=True, slots=True)
class SavedPeer:
    attribute: KeyAttribute
    confirmed: bool


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


_U32 = Annotated[int, Field(ge=0, lt=2**32)]
_Value = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_File = TypeVar("_File", bound=Record)


class IdentityRecord(Record):
    """The form of `identity.json`, in which a key generator also sends it."""

    version: int = _VERSION
    asn: _U32
    serial: _U32
    parity: Literal[0, 1]
    stamp_parity: Literal[0, 1]
    new: _Value = Field(repr=False)
    old: _Value | None = Field(repr=False)

    @model_validator(mode="after")
    def _has_the_stamping_value(self) -> Self:
        if self.stamp_parity != self.parity and self.old is None:
            raise Mistake("names an old value, and there is none", "stamp_parity")
        return self

    @classmethod
    def of(cls, identity: Identity) -> Self:
        values = {"new": identity.new.raw.hex(), "old": identity.old.raw.hex() if identity.old else None}
        return cls.model_validate(vars(identity) | values)

    def identity(self) -> Identity:
        new = PrivateValue(bytes.fromhex(self.new))
        old = PrivateValue(bytes.fromhex(self.old)) if self.old else None
        return Identity(self.asn, self.serial, self.parity, self.stamp_parity, new, old)


class Progress(Record):
    """What `identity.json` does not say about re-keying."""

    version: int = _VERSION
    withheld: _U32 | None = None  # the serial of a value that some router of the AS may still lack
    former_serial: _U32 | None = None  # that of the value before it
    # The Unix time since which every router stamps with the new value.
    switched_on: float | None = Field(default=None, allow_inf_nan=False)


class _ModeFile(Record):
    version: int = _VERSION
    mode: Mode


class _PeersFile(Record):
    version: int = _VERSION
    confirmed: list[str]
    unconfirmed: list[str]


def save_identity(directory: Path, identity: Identity) -> None:
    """Call this with one identity for each border router of an AS, before its controller starts."""
    write_record(directory / IDENTITY_FILE, IdentityRecord.of(identity))


def load_identity(directory: Path, asn: int) -> Identity | None:
    path = directory / IDENTITY_FILE
    saved = read_record(path, IdentityRecord, MAX_BYTES)
    if saved is None:
        return None
    if path.stat().st_mode & 0o077:
        raise UserError(f"{path}: others may read the private values; run chmod 600 on it")
    if saved.asn != asn:
        raise UserError(f"{path}: belongs to AS {saved.asn}, not to AS {asn}")
    return saved.identity()


def load_or_create_identity(directory: Path, asn: int) -> Identity:
    identity = load_identity(directory, asn)
    if identity is None:
        identity = Identity.generate(asn)
        save_identity(directory, identity)
    return identity


def save_progress(directory: Path, progress: Progress) -> None:
    write_record(directory / ROTATION_FILE, progress)


def load_progress(directory: Path) -> Progress:
    return read_record(directory / ROTATION_FILE, Progress, MAX_BYTES) or Progress()


def save_mode(directory: Path, mode: Mode) -> None:
    write_record(directory / MODE_FILE, _ModeFile(mode=mode))


def load_mode(directory: Path) -> Mode | None:
    saved = read_record(directory / MODE_FILE, _ModeFile, MAX_BYTES)
    return saved.mode if saved else None


def save_peers(directory: Path, peers: Iterable[SavedPeer]) -> None:
    saved = _PeersFile(confirmed=[], unconfirmed=[])
    for peer in peers:
        (saved.confirmed if peer.confirmed else saved.unconfirmed).append(peer.attribute.encode().hex())
    write_record(directory / PEERS_FILE, saved)


def load_peers(directory: Path) -> list[SavedPeer]:
    path = directory / PEERS_FILE
    saved = read_record(path, _PeersFile, MAX_PEERS_BYTES)
    if saved is None:
        return []
    try:
        return [
            SavedPeer(KeyAttribute.decode(bytes.fromhex(value)), confirmed)
            for values, confirmed in [(saved.confirmed, True), (saved.unconfirmed, False)]
            for value in values
        ]
    except ValueError as error:
        raise _damaged(path, str(error)) from None


@contextmanager
def exclusive(*directories: Path) -> Iterator[None]:
    """Makes the directories and locks them. The kernel frees the locks however the process ends."""
    descriptors = []
    try:
        for directory in dict.fromkeys(path.resolve() for path in directories):
            make_private_directory(directory)
            descriptors.append(os.open(directory, os.O_RDONLY))
            try:
                fcntl.flock(descriptors[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"{directory}: another controller is using it") from None
        yield
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _damaged(path: Path, cause: str) -> UserError:
    return UserError(f"{path}: damaged ({cause}); restore it, or move it away to start afresh")


def read_record(path: Path, model: type[_File], limit: int = 512 << 20) -> _File | None:
    try:
        path.lstat()  # a link that leads nowhere is not a file that is still to be made
        document = json.loads(read_bytes(path, limit))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise _damaged(path, "not JSON") from None
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > _VERSION:
        raise UserError(f"{path}: has version {version}, from a newer Passgate; this one reads {_VERSION}")
    if version != _VERSION:
        raise _damaged(path, "no version")
    try:
        return model.model_validate(document)
    except ValidationError as error:
        place, cause = explain(error, document)
        raise _damaged(path, f"{format_place(place)}: {cause}") from None


def write_record(path: Path, record: Record, indent: int | None = 2) -> None:
    """After a crash at any point, the file is wholly old or wholly new."""
    make_private_directory(path.parent)
    text = record.model_dump_json(indent=indent) + "\n"
    write_atomically(path, text, private=True, draft_name=f"{path.stem}.new")
