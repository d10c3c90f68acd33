"""The TCP-MD5 password (RFC 2385) of the session with the BGP daemon.

Any local user can connect from 127.0.0.2, and can listen on the daemon's port while that is free. The file
may hold BIRD's own statement, so that BIRD includes the very same file.
"""

import re
from pathlib import Path

from passgate.errors import UserError
from passgate.inputs import read_text

_MAX_BYTES = 4096
_PASSWORD = r"([!#-~]{16,80})"  # Linux takes 80 bytes
_FORMS = re.compile(rf'password\s+"{_PASSWORD}"\s*;|{_PASSWORD}')


def read_password(path: Path) -> bytes:
    text = read_text(path, _MAX_BYTES).strip()
    if path.stat().st_mode & 0o007:
        raise UserError(f"{path}: others may read the password; run chmod o= on it")
    if not (found := _FORMS.fullmatch(text)):
        raise UserError(
            f'{path}: must hold PASSWORD, or the line password "PASSWORD"; '
            "with 16 to 80 ASCII characters, none a space or a double quote"
        )
    return (found[1] or found[2]).encode()
