"""Folders of keys and certificates, whose files change together or not at all.

New files are gathered in `.staging`. Renaming that to `.pending` decides the change, and they are then moved
into place. Whoever next uses the folder finishes those moves, if a crash has cut them short.
"""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.inputs import exists

_STAGING, _PENDING = ".staging", ".pending"


def change(folder: Path, files: Mapping[str, bytes], private: Collection[str] = ()) -> None:
    """Empty content removes a file. The caller holds a lock that keeps other writers out."""
    settle(folder)
    for name in files:
        if exists(path := folder / name) and not path.is_file():
            raise UserError(f"{path}: cannot write: it is not a regular file")
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir(mode=0o700)
        for name, content in files.items():
            _create(staging / name, content, 0o600 if name in private else 0o644)
        _sync(staging)
        staging.rename(folder / _PENDING)
    except OSError as error:
        raise UserError(f"{folder}: cannot write: {error.strerror}") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    settle(folder)


def _create(path: Path, content: bytes, mode: int) -> None:
    with path.open("xb") as file:  # nobody else can enter its directory
        os.fchmod(file.fileno(), mode)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    with opened(folder) as descriptor:
        os.fsync(descriptor)


def settle(folder: Path) -> None:
    """Finishes a change that was decided. It needs no lock."""
    if not exists(pending := folder / _PENDING):
        return
    try:
        with suppress(FileNotFoundError):  # another has finished it
            _sync(folder)
            for path in sorted(pending.iterdir()):
                with suppress(FileNotFoundError):
                    _move(path, folder / path.name)
            _sync(folder)
            pending.rmdir()
    except OSError as error:
        raise UserError(f"{pending}: cannot move its files into place: {error.strerror}") from None


def _move(new: Path, place: Path) -> None:
    status = new.stat()
    if not status.st_size:
        place.unlink(missing_ok=True)
    elif place.is_symlink():  # it may lead to another file system
        write_atomically(place, new.read_bytes(), private=not status.st_mode & 0o077)
    else:
        new.replace(place)
        return
    new.unlink()


def require_new(folder: Path, *names: str) -> None:
    settle(folder)
    for name in names:
        if exists(folder / name):
            raise UserError(f"{folder / name}: exists already, and is never replaced")


@contextmanager
def opened(folder: Path) -> Iterator[int]:
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UserError(f"{folder}: {error.strerror}") from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path, busy: str | None = None) -> Iterator[None]:
    """Waits for the lock, or refuses with the words `busy`. The kernel drops it however its holder dies."""
    with opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy else 0))
        except BlockingIOError:
            raise UserError(f"{folder}: {busy}") from None
        yield
