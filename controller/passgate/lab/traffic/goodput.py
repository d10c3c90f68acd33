"""The receiving end of `tcp.send_bulk`, for measuring goodput against time."""

import socket
import time
from contextlib import suppress

from passgate.lab.traffic.control import POLL_SECONDS, Control, open_socket
from passgate.lab.traffic.tcp import CHUNK

# Enough to fill a lab's link, and too little to overflow its queue. A flow that loses packets by itself
# delivers in fits and starts, and short measurements of it differ by chance.
BUFFER_BYTES = 32 << 10


def receive(control: Control, *, address: str, port: int) -> list[tuple[float, int]]:
    """Takes one connection. Returns the moment and the size of each read."""
    reads = []
    with open_socket(address, socket.SOCK_STREAM) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
        server.bind((address, port))
        server.listen()
        control.ready()
        if not (connection := _accept(control, server)):
            return []
    with connection, suppress(ConnectionResetError):
        connection.settimeout(POLL_SECONDS)
        while control.running:
            with suppress(TimeoutError):
                if not (chunk := connection.recv(CHUNK)):
                    break
                reads.append((time.monotonic(), len(chunk)))
    return reads


def _accept(control: Control, server: socket.socket) -> socket.socket | None:
    while control.running:
        with suppress(TimeoutError):
            return server.accept()[0]
    return None
