"""Writes files so that a crash leaves each wholly old or wholly new, and makes directories for secrets."""

import io
import os
import secrets
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from passgate.errors import UserError


def write_atomically(
    path: Path, content: str | bytes, private: bool = False, *, draft_name: str | None = None
) -> None:
    """A private file is never, even for a moment, open to anyone but its owner."""
    with replacing(path, 0o600 if private else 0o644, draft_name=draft_name) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_together(files: Mapping[Path, bytes]) -> None:
    """No file is replaced until all are on the disk in full. Then they are, in their order."""
    with ExitStack() as stack:
        for path, content in reversed(list(files.items())):
            file = stack.enter_context(replacing(path))
            file.write(content)
            _sync(file, path)


@contextmanager
def replacing(path: Path, mode: int | None = None, *, draft_name: str | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well. A failure to write is a UserError.

    Without a `mode` it gets that of the file that it replaces, or else what the umask allows.
    A file's only writer can give a `draft_name`, so that the next write removes what a crash has left.
    """
    with _writing(path):
        # Renaming would take the place of a link or a device, where writing goes through it.
        if path.exists() and not path.is_file():
            raise UserError(f"{path}: cannot write: it is not a regular file")
        target = Path(os.path.realpath(path))
        if mode is None and target.exists():
            mode = stat.S_IMODE(target.stat().st_mode)
        draft = target.with_name(draft_name or f".draft-{secrets.token_hex(8)}")
        draft.unlink(missing_ok=True)
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600)
    raw = _Draft(descriptor, path)
    try:
        file = io.BufferedWriter(raw, 1 << 16)
        yield file
        with _writing(path):
            if mode is not None:
                os.fchmod(descriptor, mode)
            _sync(file, path)
            draft.replace(target)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
    finally:
        with suppress(OSError):
            raw.close()
    # A directory that can be written need not be readable.
    with _writing(path), suppress(PermissionError):
        directory = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)


class _Draft(io.FileIO):
    """Names the file in its own failures, so that those of other files in the same block keep theirs."""

    def __init__(self, descriptor: int, path: Path) -> None:
        super().__init__(descriptor, "wb")
        self._path = path

    def write(self, data: Any) -> int:
        with _writing(self._path):
            return super().write(data)


def _sync(file: BinaryIO, path: Path) -> None:
    with _writing(path):
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: cannot write: {error.strerror}") from None


def make_private_directory(path: Path, *, listable: bool = False) -> None:
    """Refuses a directory that is open to others: it could be one, like /tmp, that must stay so.

    Refuses one that is another user's, too, or that lies in what another user has put into a place like /tmp.
    Others may look into one that is `listable`, but not write there.
    """
    try:
        refuse_squatters(path)
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        refuse_squatters(path)  # one may have come first
        status = path.stat()
    except OSError as error:
        raise UserError(f"{path}: cannot make the directory: {error.strerror}") from None
    if (mode := stat.S_IMODE(status.st_mode)) & (0o022 if listable else 0o077):
        raise UserError(f"{path}: has mode {mode:o}, and must be a directory of its own with mode 700")
    _refuse_stranger(path, status.st_uid)


def refuse_squatters(path: Path) -> None:
    """Raises UserError if the path leads through what another user has put into a place like /tmp."""
    for spelling in (path.absolute(), Path(os.path.realpath(path))):
        for step in (spelling, *spelling.parents):
            if os.path.lexists(step) and step.parent.stat().st_mode & stat.S_IWOTH:
                _refuse_stranger(step, step.lstat().st_uid)


def is_stranger(uid: int) -> bool:
    """Neither this user nor root. Whoever became root through sudo is no stranger to root."""
    user = os.geteuid()
    return uid not in (0, user) and not (user == 0 and os.environ.get("SUDO_UID") == str(uid))


def _refuse_stranger(path: Path, owner: int) -> None:
    if is_stranger(owner):
        raise UserError(f"{path}: belongs to another user (uid {owner}), who could read or replace its files")
