"""Reads certificates, keys and tokens, none of which is long."""

import os
from pathlib import Path

from passgate.errors import UserError


def read_small(path: Path, limit: int, *, private: bool = False) -> bytes:
    """At most `limit` bytes. A private file that others may read is refused."""
    try:
        with path.open("rb") as file:
            if private and os.fstat(file.fileno()).st_mode & 0o077:
                raise UserError(f"{path}: others may read this secret; run chmod 600 on it")
            content = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if len(content) > limit:
        raise UserError(f"{path}: is longer than {limit} bytes")
    return content
