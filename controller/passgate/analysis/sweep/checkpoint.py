"""The results of finished tasks, in a file that only grows.

A line of JSON says whose they are. Each record after it has a CRC-32 of the rest, the sweep's key, the
task's index, a length, and the result.
"""

import fcntl
import json
import os
import stat
import struct
import tempfile
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from passgate.analysis.sweep.job import code_digest
from passgate.errors import UserError

FORMAT, VERSION = "passgate sweep", 1
_LONGEST_HEADER = 16 << 20
_CRC, _FIELDS = struct.Struct("!I"), struct.Struct("!16sIQ")
_SYNC_SECONDS = 5  # what a power cut may lose. A killed process loses nothing that it has recorded


def _open(path: Path) -> BinaryIO:
    """Never through a link: another user's could lead a restart to empty any file of ours."""
    if os.path.lexists(path) and not stat.S_ISREG(path.lstat().st_mode):
        raise UserError(f"{path}: cannot keep the checkpoint: it is not a regular file")
    return os.fdopen(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o666), "a+b")


class Checkpoint:
    """`identity` is all that the results depend on, as JSON. Without a path, nothing outlives the process."""

    def __init__(
        self, path: Path | None = None, identity: Mapping[str, Any] | None = None, restart: bool = False
    ) -> None:
        self.path = path
        self.torn_bytes = 0  # cut from the end on opening
        self._identity = json.loads(json.dumps({**(identity or {}), "code": code_digest()}))
        self._places: dict[tuple[bytes, int], tuple[int, int]] = {}
        self._synced = time.monotonic()
        with self._reporting():
            self._file: BinaryIO = _open(path) if path else tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with self._reporting():
                self._take_over(restart)
        except UserError:
            self._file.close()
            raise

    def __len__(self) -> int:
        return len(self._places)

    def has(self, key: bytes, index: int) -> bool:
        return (key, index) in self._places

    def add(self, key: bytes, index: int, result: bytes) -> None:
        record = _FIELDS.pack(key, index, len(result)) + result
        with self._reporting():
            self._append(_CRC.pack(zlib.crc32(record)) + record)
            self._places[key, index] = self._file.seek(0, os.SEEK_END) - len(result), len(result)
            if self.path and time.monotonic() - self._synced > _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()

    def read(self, key: bytes, index: int) -> bytes:
        start, size = self._places[key, index]
        with self._reporting():
            self._file.seek(start)
            return self._file.read(size)

    def close(self, discard: bool = False) -> None:
        """A file without results is not kept: it would only be in the way of a corrected command."""
        if self.path and not self._file.closed and (discard or not self._places):
            self.path.unlink(missing_ok=True)
        self._file.close()

    def _append(self, content: bytes) -> None:
        """Unbuffered, so that a full disk leaves nothing to fail again on closing."""
        rest = memoryview(content)
        while rest:
            rest = rest[os.write(self._file.fileno(), rest) :]

    def _take_over(self, restart: bool) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{self.path} is in use by another run: wait, or choose another --out") from None
        header = json.dumps({"format": FORMAT, "version": VERSION, "identity": self._identity}).encode()
        size = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        line = self._file.readline(_LONGEST_HEADER)
        if not restart and not header.startswith(line):  # our own header, if it is torn
            found = self._identity_in(line)
            self._scan(size, len(line))
            if self._places:
                self._require_ours(found)
                self._file.truncate(size - self.torn_bytes)
                return
        self._file.truncate(0)
        self._file.seek(0)
        self._append(header + b"\n")

    def _identity_in(self, line: bytes) -> dict[str, Any]:
        try:
            header = json.loads(line)
            if header["format"] == FORMAT:
                if header["version"] != VERSION:
                    raise self._refusal(f"is of version {header['version']}, and this reads {VERSION}")
                return dict(header["identity"])
        except (ValueError, TypeError, KeyError, RecursionError):
            pass
        raise self._refusal("is damaged, or is no checkpoint")

    def _require_ours(self, found: dict[str, Any]) -> None:
        ours = self._identity
        if differing := sorted(key for key in found.keys() | ours.keys() if found.get(key) != ours.get(key)):
            raise self._refusal(f"is of an unfinished run that differs in {', '.join(differing)}")

    def _refusal(self, cause: str) -> UserError:
        return UserError(f"{self.path} {cause}: add --restart to discard it, or choose another --out")

    def _scan(self, size: int, at: int) -> None:
        """Takes records up to the first that is not whole."""
        while (start := at + _CRC.size + _FIELDS.size) <= size:
            (crc,), fields = _CRC.unpack(self._file.read(_CRC.size)), self._file.read(_FIELDS.size)
            key, index, length = _FIELDS.unpack(fields)
            if length > size - start or zlib.crc32(self._file.read(length), zlib.crc32(fields)) != crc:
                break
            self._places[key, index] = start, length
            at = start + length
        self.torn_bytes = size - at

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            place = self.path or tempfile.gettempdir()
            raise UserError(f"{place}: cannot keep the checkpoint: {error.strerror}") from None
