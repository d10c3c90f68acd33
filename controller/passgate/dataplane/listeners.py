"""Keys go to whatever listens at a socket's path, so that must not be a user who merely got there first."""

import socket
import stat
import struct
from pathlib import Path

from passgate.errors import UserError
from passgate.files import is_stranger, refuse_squatters

LONGEST_SOCKET_PATH = 107

_CREDENTIALS = struct.Struct("iII")  # pid, uid, gid


def check_listener(connection: socket.socket, path: Path) -> None:
    """Raises PermissionError. Another user may listen only in a directory that was given to that user."""
    _, uid, _ = _CREDENTIALS.unpack(
        connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    )
    if not is_stranger(uid):
        return
    refusal = PermissionError(f"another user (uid {uid}) listens there, in a place that is open to all")
    try:
        refuse_squatters(path)
    except UserError:
        raise refusal from None
    # The listener may have removed its file by now.
    if path.parent.stat().st_mode & stat.S_IWOTH or not path.exists():
        raise refusal


def check_closed_to_others(path: Path) -> None:
    """For a server that gives its keys to any client. Raises OSError."""
    try:
        refuse_squatters(path)
    except UserError as error:
        raise PermissionError(str(error)) from None
    directory = path.parent.stat().st_mode
    if directory & stat.S_IWOTH or (directory & stat.S_IXOTH and path.stat().st_mode & stat.S_IWOTH):
        raise PermissionError("it is open to other users: put it in a directory of mode 700")
