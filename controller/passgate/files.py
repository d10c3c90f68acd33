"""Writes files so that a crash leaves each wholly old or wholly new."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from passgate.errors import UserError


def write_atomically(
    path: Path, content: str | bytes, private: bool = False, *, draft_name: str | None = None
) -> None:
    """A private file is never, even for a moment, open to anyone but its owner.

    A file's only writer can give a `draft_name`, so that the next write removes what a crash has left.
    """
    try:
        # Renaming would take the place of a link or a device, where writing goes through it.
        if path.exists() and not path.is_file():
            raise UserError(f"{path}: cannot write: it is not a regular file")
        target = Path(os.path.realpath(path))
        draft = target.with_name(draft_name or f".draft-{secrets.token_hex(8)}")
        draft.unlink(missing_ok=True)
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(descriptor, "wb") as file:
                os.fchmod(descriptor, 0o600 if private else 0o644)
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(descriptor)
            draft.replace(target)
        except BaseException:
            with suppress(OSError):
                draft.unlink()
            raise
        directory = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
    except OSError as error:
        raise UserError(f"{path}: cannot write: {error.strerror}") from None


def make_private_directory(path: Path) -> None:
    """Refuses a directory that is open to others: it could be one, like /tmp, that must stay so."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = stat.S_IMODE(path.stat().st_mode)
    except OSError as error:
        raise UserError(f"{path}: cannot make the directory: {error.strerror}") from None
    if mode & 0o077:
        raise UserError(f"{path}: has mode {mode:o}, and must be a directory of its own with mode 700")
