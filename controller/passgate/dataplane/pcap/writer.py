"""Writes classic pcap, and replaces a file only with a whole one."""

import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from passgate.dataplane.pcap.reader import LARGEST_RECORD, NANOSECONDS, Record
from passgate.errors import UserError
from passgate.files import replacing
from passgate.inputs import exists

_RECORD_HEADER = struct.Struct("<IIII")

Append = Callable[[int, bytes, int], None]  # takes a record's time, data and missing bytes


def write_pcap(
    stream: BinaryIO, link_type: int, records: Iterable[Record], nanoseconds: bool = False
) -> None:
    write = start_pcap(stream, link_type, nanoseconds)
    for time, _, data, missing in records:
        write(time, data, missing)


def start_pcap(stream: BinaryIO, link_type: int, nanoseconds: bool = False) -> Append:
    """Writes the file's header."""
    magic, tick = (0xA1B23C4D, 1) if nanoseconds else (0xA1B2C3D4, 1000)
    stream.write(struct.pack("<IHH8xII", magic, 2, 4, LARGEST_RECORD, link_type))

    def append(time: int, data: bytes, missing: int) -> None:
        seconds, fraction = divmod(time, NANOSECONDS)
        length = min(len(data) + missing, 0xFFFFFFFF)
        stream.write(_RECORD_HEADER.pack(seconds, fraction // tick, len(data), length) + data)

    return append


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file is replaced if the block ends well. Devices and pipes are written in place."""
    if str(path) == "-":
        raise UserError("OUT must be a file: standard output carries the report")
    if not exists(path) or path.is_file():
        with replacing(path) as stream:
            yield stream
        return
    try:
        with path.open("wb") as stream:
            yield stream
    except OSError as error:
        raise UserError(f"{path}: cannot write: {error.strerror}") from None
