"""The two small programs between the controller and ExaBGP. Run by path, so the package is not imported.

    controller --starts--> `speak`, which becomes ExaBGP --starts--> `relay`

ExaBGP talks only to a process that it starts. The relay gives its own standard input and output to
the controller, so no byte is copied twice, and lives as long as the controller keeps its connection.

ExaBGP has no setting that reports an UPDATE without decoding it, and it turns its event loop once for
each: some 600 microseconds in all, or a quarter of an hour for a full table. So it is told to ignore
UPDATEs, and `speak` taps its reader to pass them on in bulk, as lines of `updates HEX` among its JSON.
The state machine, the timers and every other message stay with ExaBGP.
"""

import ctypes
import os
import signal
import socket
import sys
from collections.abc import Iterator
from typing import Any

PROCESS = "controller"  # the relay's name in ExaBGP's config
UPDATES = "updates "

_PR_SET_PDEATHSIG = 1
_MARKER = b"\xff" * 16
_UPDATE = 2
_HEADER_BYTES = 19
_UPDATE_BYTES = range(23, 4097)  # the session has no extended messages
_BULK_BYTES = 16384  # the controller does nothing else while it works on a line


def whole_updates(data: bytes) -> Iterator[bytes]:
    """The bodies of the UPDATEs that `data` starts with, up to anything else, or anything cut short."""
    at = 0
    while at + _HEADER_BYTES <= len(data) and data[at + 18] == _UPDATE and data.startswith(_MARKER, at):
        length = data[at + 16] << 8 | data[at + 17]
        if length not in _UPDATE_BYTES or at + length > len(data):
            return
        yield data[at + _HEADER_BYTES : at + length]
        at += length


def take_waiting_updates(session: socket.socket) -> bytes:
    """Leaves whatever follows them in the socket, for ExaBGP to read."""
    try:
        waiting = session.recv(_BULK_BYTES, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except BlockingIOError:
        return b""
    size = sum(_HEADER_BYTES + len(body) for body in whole_updates(waiting))
    return session.recv(size) if size else b""


def _tap_updates() -> None:
    from exabgp.reactor.network.connection import Connection  # type: ignore[import-untyped]
    from exabgp.reactor.network.error import LostConnection  # type: ignore[import-untyped]
    from exabgp.reactor.protocol import Protocol  # type: ignore[import-untyped]

    read_message = Protocol.read_message

    def tapped_reader(protocol: Any) -> Iterator[Any]:
        for message in Connection.reader(protocol.connection):
            _, kind, header, body, error = message
            if kind == _UPDATE and not error:
                try:
                    updates = header + body + take_waiting_updates(protocol.connection.io)
                except OSError as failure:  # in ExaBGP's own terms, so that only the session ends
                    raise LostConnection(f"issue reading on the socket: {failure}") from None
                protocol.peer.reactor.processes.write(PROCESS, UPDATES + updates.hex())
            yield message

    def tapped_read_message(protocol: Any) -> Any:
        protocol.connection.reader = lambda: tapped_reader(protocol)
        return read_message(protocol)

    Protocol.read_message = tapped_read_message


def speak(controller_pid: int, config: str) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != controller_pid:  # it died before the line above
        return
    from exabgp.application.main import main  # type: ignore[import-untyped]

    _tap_updates()
    sys.argv = ["exabgp", "server", config]
    main()


def relay(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        socket.send_fds(connection, [b"."], [sys.stdin.fileno(), sys.stdout.fileno()])
        # With ExaBGP holding the only write end and the controller the only read end, each sees the other go.
        os.close(sys.stdin.fileno())
        os.close(sys.stdout.fileno())
        connection.recv(1)
    os._exit(0)


if __name__ == "__main__":
    if sys.argv[1] == "speak":
        speak(int(sys.argv[2]), sys.argv[3])
    else:
        relay(os.environ["PASSGATE_RELAY_SOCKET"])
