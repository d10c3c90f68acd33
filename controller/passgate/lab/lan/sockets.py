"""Sockets inside a node, for a process outside it. A socket stays in the namespace in which it was made."""

import ctypes
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from passgate.errors import UserError

_CLONE_NEWNET = 0x40000000


def socket_in(namespace: Path, family: int, kind: int, protocol: int) -> socket.socket:
    def enter_and_open() -> socket.socket:
        with namespace.open("rb") as file:
            if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), _CLONE_NEWNET):
                raise UserError(f"cannot enter {namespace}: {os.strerror(ctypes.get_errno())}")
        return socket.socket(family, kind, protocol)

    # Only this thread enters, and it ends at once.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(enter_and_open).result()
