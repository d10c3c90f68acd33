"""The TCP-MD5 password (RFC 2385) of the session with the BGP daemon.

Any local user can connect from 127.0.0.2, and can listen on the daemon's port while that is free. The file
may hold BIRD's own statement, so that BIRD includes the very same file.
"""

import os
import re
import shlex
from pathlib import Path

from passgate.errors import UserError
from passgate.inputs import exists, read_text

_MAX_BYTES = 4096
_PASSWORD = r"([!#-~]{16,80})"  # Linux takes 80 bytes
_FORMS = re.compile(rf'password\s+"{_PASSWORD}"\s*;|{_PASSWORD}')


def read_password(path: Path) -> bytes:
    if not exists(path):
        raise UserError(
            f"{path}: the BGP session's password is missing or out of reach. As root, make it for this user "
            f"and BIRD's group: {_recipe(path)}"
        )
    text = read_text(path, _MAX_BYTES).strip()
    if path.stat().st_mode & 0o007:
        raise UserError(f"{path}: others may read the password; run chmod o= on it")
    if not (found := _FORMS.fullmatch(text)):
        raise UserError(
            f'{path}: must hold PASSWORD, or the line password "PASSWORD"; '
            "with 16 to 80 ASCII characters, none a space or a double quote"
        )
    return (found[1] or found[2]).encode()


def _recipe(path: Path) -> str:
    """`echo` is the shell's own, so the password is on no command line."""
    line = r'"password \"$(od -An -N24 -tx1 /dev/urandom | tr -dc 0-9a-f)\";"'
    return f"echo {line} | install -D -o {os.geteuid()} -g bird -m 640 /dev/stdin {shlex.quote(str(path))}"
