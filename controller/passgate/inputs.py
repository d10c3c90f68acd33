"""Reads users' files: small ones whole, and others as streams that may be compressed or cut off."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from passgate.errors import UserError

MAX_LINE = 1 << 20  # characters
MAX_XZ_MEMORY = 256 << 20  # xz -9 needs a quarter of it

_HEAD = 12  # enough to tell every format that is read
_BUFFER = 1 << 18
_PACKERS: dict[str, tuple[bytes, Callable[[Any], io.BufferedIOBase] | None]] = {
    "gzip": (rb"\x1f\x8b", lambda stream: gzip.GzipFile(fileobj=stream)),
    # "BZh" alone is also how an MRT file of 11 April 2005 starts.
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.BZ2File),
    "xz": (rb"\xfd7zXZ\x00", lambda stream: _Xz(stream)),
    "zstd": (rb"\x28\xb5\x2f\xfd", None),
    "lz4": (rb"\x04\x22\x4d\x18", None),
    "zip": (rb"PK\x03\x04", None),
}


class DamagedError(UserError):
    def __init__(self, name: str, cause: str) -> None:
        super().__init__(f"{name} is damaged: {cause}")
        self.cause = cause


class Input:
    """The bytes of a stream, unpacked if their content says gzip, bzip2 or xz.

    A packed stream that is cut off just ends, and `truncated` is true from then on.
    """

    def __init__(self, stream: io.BufferedIOBase, name: str) -> None:
        self.name = name
        self.truncated = False
        self._packer = ""
        head, self.stream = self._with_head(stream)
        for packer, (magic, unpack) in _PACKERS.items():
            if re.match(magic, head):
                if not unpack:
                    raise UserError(f"{name} is a {packer} file: unpack it, or use gzip, bzip2 or xz")
                self._packer = packer
                head, self.stream = self._with_head(unpack(self.stream))
                break
        self.head = head  # the first bytes, which `stream` still holds

    @property
    def is_utf16(self) -> bool:
        return self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))

    def text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.stream, "utf-16" if self.is_utf16 else "utf-8-sig", errors="replace")

    def lines(self) -> Iterator[str]:
        """The text, with any line ends. Half a line before a cut is left out: it may look whole."""
        for number, line in enumerate(iter(partial(self.text().readline, MAX_LINE + 1), ""), 1):
            if line[-1] == "\n":
                yield line
            elif len(line) > MAX_LINE:
                raise UserError(
                    f"{self.name}: line {number} is longer than the limit of {MAX_LINE} characters"
                )
            elif not self.truncated:
                yield line

    def _with_head(self, source: io.BufferedIOBase) -> tuple[bytes, io.BufferedReader]:
        """A pipe can neither seek nor promise to peek so far, so the head is read and then put back."""
        head = b""
        while len(head) < _HEAD and (more := self._read(source, _HEAD - len(head))):
            head += more
        return head, io.BufferedReader(_Chunks(head, lambda size: self._read(source, size)), _BUFFER)

    def _read(self, source: io.BufferedIOBase, size: int) -> bytes:
        try:
            return source.read1(size)  # `read` would lose what it had gathered before a cut
        except EOFError:
            self.truncated = True
            return b""
        except (OSError, zlib.error, lzma.LZMAError) as error:
            if isinstance(error, OSError) and error.errno:
                raise UserError(f"cannot read {self.name}: {error.strerror}") from None
            raise DamagedError(self.name, f"{self._packer}: {error}") from None


class _Xz(io.BufferedIOBase):
    """As lzma.LZMAFile, which takes as much memory as a file's header asks for."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self._unpacker = lzma.LZMADecompressor(lzma.FORMAT_XZ, MAX_XZ_MEMORY)

    def read1(self, size: int = -1) -> bytes:
        while True:
            packed = b""
            if self._unpacker.eof:  # zeros and another stream may follow
                packed = self._unpacker.unused_data.lstrip(b"\0")
                while not packed and (more := self._stream.read1(_BUFFER)):
                    packed = more.lstrip(b"\0")
                if not packed.startswith(b"\xfd"):
                    return b""
                self._unpacker = lzma.LZMADecompressor(lzma.FORMAT_XZ, MAX_XZ_MEMORY)
            elif self._unpacker.needs_input and not (packed := self._stream.read1(_BUFFER)):
                raise EOFError
            if data := self._unpacker.decompress(packed, size):
                return data


class _Chunks(io.RawIOBase):
    def __init__(self, first: bytes, read: Callable[[int], bytes]) -> None:
        self._first, self._read = first, read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._first[: len(buffer)] or self._read(len(buffer))
        self._first = self._first[len(chunk) :]
        buffer[: len(chunk)] = chunk
        return len(chunk)


def exists(path: Path) -> bool:
    """False too where pathlib's raises: behind a closed directory, or for too long a name."""
    return os.path.exists(path)  # noqa: PTH110


def read_bytes(path: Path, limit: int) -> bytes:
    """A small file, whole and as it is stored. Every failure is a UserError that names it."""
    content = bytearray()
    try:
        with path.open("rb") as file:
            while len(content) <= limit and (more := file.read(_BUFFER)):
                content += more
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except ValueError:
        raise UserError(f"{str(path)!r} is no file name") from None
    if len(content) > limit:
        raise UserError(f"{path}: is longer than the limit of {limit} bytes")
    return bytes(content)


def read_text(path: Path, limit: int) -> str:
    """`read_bytes` as UTF-8, without a byte order mark. What is not UTF-8 becomes U+FFFD."""
    return read_bytes(path, limit).decode("utf-8-sig", errors="replace")


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[io.BufferedReader, str]]:
    """The file as it is stored, and its name for messages. `-` is standard input."""
    piped = str(path) == "-"
    if piped and sys.stdin is None:
        raise UserError("cannot read standard input: it is closed")
    try:
        stream = open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped)  # noqa: SIM115
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    with stream:
        yield stream, "standard input" if piped else str(path)


@contextmanager
def open_input(path: Path) -> Iterator[Input]:
    """Every failure to open, read or unpack is a UserError."""
    with open_bytes(path) as (stream, name):
        yield Input(stream, name)
