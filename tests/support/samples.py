"""Stored folders of keys. Git keeps no modes, so they are used as copies."""

import shutil
from pathlib import Path


def private_copy(folder):
    """In the current directory, under the same name."""
    copy = shutil.copytree(folder, Path(folder.name))
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
    return copy
