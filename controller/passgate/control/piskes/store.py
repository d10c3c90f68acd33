"""The first-level keys that cannot be derived from our secret, and their file in the state directory."""

import bisect
import secrets
from collections.abc import Collection, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, Strict, model_validator

from passgate.control.state import Record, read_record, write_record
from passgate.errors import UserError
from passgate.tomlfile import Mistake
from passgate.wire.piskes.epochs import PAST_SECONDS, Epoch
from passgate.wire.piskes.hierarchy import PREDEFINED, Level1, Level1Key

KEYS_FILE = "piskes-keys.json"
KEYS_PER_PAIR = 16  # for each protocol; only epochs of a few seconds come near it
MAX_SAVED = 4_000_000  # so that the file can be read back; a restart fetches any others again
SIGNER_BYTES = 8

_U32 = Annotated[int, Field(ge=0, lt=2**32)]
_Row = tuple[
    _U32,
    _U32,
    _U32,
    _U32,
    Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")],
    Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")],
]


class _KeysFile(Record):
    version: int = 1
    asn: _U32
    # The protocol, the issuer, its epoch's begin and end, how its public key begins, and the key.
    keys: list[Annotated[_Row, Strict(False)]] = Field(repr=False)

    @model_validator(mode="after")
    def _keys_are_possible(self) -> Self:
        for index, (protocol, _, begin, end, _, _) in enumerate(self.keys):
            if protocol not in PREDEFINED or begin >= end:
                raise Mistake("has an unknown protocol or an empty epoch", "keys", index)
        return self


class Stored(NamedTuple):
    number: int  # in the order of arrival
    protocol: int
    level1: Level1
    validity: Epoch
    signer: bytes  # how the issuer's public key begins; empty for a key from Passport


class KeyStore:
    def __init__(self) -> None:
        self.serial = secrets.token_hex(8)
        self.unsaved = False
        self._numbers = count()
        self._pairs: dict[tuple[int, int, int], list[Stored]] = {}  # the latest to arrive first
        self._logs: dict[int, list[Stored]] = {protocol: [] for protocol in PREDEFINED}

    def __len__(self) -> int:
        return sum(map(len, self._logs.values()))

    def find(self, protocol: int, issuer: int, subject: int, time: float, signer: bytes) -> Level1 | None:
        """A key that came under another public key does not count: a new one is how an AS starts afresh."""
        for it in self._pairs.get((protocol, issuer, subject), ()):
            if it.validity.covers(time) and it.signer == signer[:SIGNER_BYTES]:
                return it.level1
        return None

    def add(self, protocol: int, level1: Level1, signer: bytes) -> None:
        new = Stored(next(self._numbers), protocol, level1, level1.validity, signer[:SIGNER_BYTES])
        kept = self._pairs.setdefault((protocol, level1.issuer, level1.subject), [])
        for old in [it for it in kept if it.validity == new.validity] or kept[KEYS_PER_PAIR - 1 :]:
            kept.remove(old)
            del self._logs[protocol][self._position(protocol, old.number)]
        kept.insert(0, new)
        self._logs[protocol].append(new)
        self.unsaved |= bool(signer)

    def since(self, protocol: int, number: int, most: int) -> list[Stored]:
        start = self._position(protocol, number)
        return self._logs[protocol][start : start + most]

    def expire(self, now: float) -> None:
        horizon = now - PAST_SECONDS
        for protocol, log in self._logs.items():
            if gone := [it for it in log if it.validity.end <= horizon]:
                log[:] = [it for it in log if it.validity.end > horizon]
            for it in gone:
                pair = protocol, it.level1.issuer, it.level1.subject
                self._pairs[pair].remove(it)
                if not self._pairs[pair]:
                    del self._pairs[pair]

    def snapshot(self) -> Iterator[Stored]:
        """Another thread may read it while the store changes."""
        logs = [list(log) for log in self._logs.values()]
        return (it for log in logs for it in log if it.signer)

    def load(self, directory: Path, asn: int, unwanted: Collection[int] = ()) -> None:
        saved = read_record(directory / KEYS_FILE, _KeysFile)
        if saved and saved.asn != asn:
            raise UserError(f"{directory / KEYS_FILE}: belongs to AS {saved.asn}, not to AS {asn}")
        for protocol, issuer, begin, end, signer, key in saved.keys if saved else ():
            level1 = Level1(issuer, asn, Epoch(begin, end), Level1Key(bytes.fromhex(key)))
            if issuer not in unwanted:
                self.add(protocol, level1, bytes.fromhex(signer))
        self.unsaved = False

    def _position(self, protocol: int, number: int) -> int:
        return bisect.bisect_left(self._logs[protocol], number, key=lambda it: it.number)


def save(directory: Path, asn: int, keys: Iterator[Stored]) -> None:
    rows = [
        (it.protocol, it.level1.issuer, *it.level1.epoch, it.signer.hex(), it.level1.key.raw.hex())
        for it in islice(keys, MAX_SAVED)
    ]
    write_record(directory / KEYS_FILE, _KeysFile.model_construct(asn=asn, keys=rows), indent=None)
