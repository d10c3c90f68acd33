"""Replaces several files of one directory, so that at every moment they are all old or all new.

One rename changes one name. So for the moment of the change each name is a symbolic link through
`.passgate-switch/current`, and one rename turns that from the old files to the new.
"""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from passgate.errors import UserError
from passgate.files import is_stranger, write_together

_STAGE = Path(".passgate-switch")
_CURRENT = _STAGE / "current"
_NO_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)


def replace_all(directory: Path, files: Mapping[str, bytes], earlier: Iterable[str] = ()) -> None:
    """Those of the `earlier` names that get no new file go in the same moment.

    A link that has one of the names is replaced, and not followed: root often writes here.
    """
    new = directory / _STAGE / "new"
    try:
        with _locked(directory):
            _refuse_planted(directory)
            _settle(directory)
            try:
                new.mkdir(parents=True)
                write_together({new / name: content for name, content in files.items()})
                _switch(directory, dict.fromkeys([*files, *earlier]))
            finally:
                _settle(directory)
    except OSError as error:
        raise UserError(f"{directory}: cannot write: {error.strerror or error}") from None


def _refuse_planted(directory: Path) -> None:
    """Settling moves files out of `current`, which could lead anywhere if a switch did not leave it."""
    if os.path.lexists(stage := directory / _STAGE):
        leads_to = Path(os.path.realpath(directory / _CURRENT))
        if is_stranger(stage.lstat().st_uid) or leads_to.parent != directory.resolve() / _STAGE:
            raise UserError(f"{stage} is not from a run of yours: remove it, or choose another --out")


def _switch(directory: Path, names: Iterable[str]) -> None:
    stage = directory / _STAGE
    (stage / "old").mkdir()
    try:
        (directory / _CURRENT).symlink_to("old")
    except OSError as error:
        if error.errno not in _NO_LINKS:
            raise
        for name in names:  # as on FAT, where only each file by itself can stay whole
            if (new := stage / "new" / name).exists():
                new.replace(directory / name)
            else:
                (directory / name).unlink(missing_ok=True)
        return

    def point(link: Path, target: Path) -> None:
        (stage / "link").symlink_to(target)
        (stage / "link").replace(link)

    for name in names:
        if (file := directory / name).is_file() and not file.is_symlink():
            try:
                (stage / "old" / name).hardlink_to(file)
            except OSError:  # it may be another user's
                shutil.copy(file, stage / "old")
        point(file, _CURRENT / name)
    point(directory / _CURRENT, Path("new"))


def _settle(directory: Path) -> None:
    """Makes plain files of the current ones, wherever a switch has stopped."""
    if not os.path.lexists(directory / _STAGE):
        return
    for link in list(directory.iterdir()):
        if link.is_symlink() and link.readlink() == _CURRENT / link.name:
            if link.exists():
                (directory / _CURRENT / link.name).replace(link)
            else:
                link.unlink()
    shutil.rmtree(directory / _STAGE)


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):  # NFS locks no directory
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
