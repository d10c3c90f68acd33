"""A client for Click's ControlSocket protocol, over a UNIX socket."""

import os
import re
import socket
import struct
from pathlib import Path
from typing import Self

from passgate.dataplane.listeners import check_listener

MAX_WRITE = 65536
"""The most bytes that one write may carry."""
MAX_READ = 256 << 20  # the counts of a million ASes take a third of it


class HandlerError(Exception):
    """The engine refused the request. The connection is still good."""


class NoHandlerError(HandlerError):
    """The engine has no such element or handler."""


class ControlSocket:
    """One connection to a running engine.

    Every failure to talk to the engine, a timeout included, is a ConnectionError and closes the connection,
    because a late reply would be taken for the next request's.
    """

    def __init__(self, path: str | os.PathLike[str], timeout: float = 10.0) -> None:
        self._path = os.fspath(path)
        self._socket = socket.socket(socket.AF_UNIX)
        # Click queues only two connections. With Python's own timeout, a third would fail and not wait.
        seconds, microseconds = divmod(round(timeout * 1e6), 10**6)
        self._socket.setsockopt(
            socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", seconds, microseconds)
        )
        self._replies = self._socket.makefile("rb")
        try:
            self._socket.connect(self._path)
            check_listener(self._socket, Path(self._path))
            self._socket.settimeout(timeout)
            if not self._line().startswith("Click::ControlSocket/1."):
                raise ConnectionError("not a Click control socket")
        except OSError as error:
            raise self._broken(error) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def read(self, handler: str, parameter: str = "") -> str:
        """The value of `element.handler`, as the engine gives it."""
        try:
            self._request("READDATA", handler, parameter)
            header = re.fullmatch(r"DATA ([0-9]{1,18})", self._line())
            if not header:
                raise ConnectionError("the reply has no data")
            if int(header[1]) > MAX_READ:
                raise ConnectionError(f"the reply is longer than the limit of {MAX_READ} bytes")
            value = self._replies.read(int(header[1]))
            if len(value) < int(header[1]):
                raise ConnectionError("the engine closed the connection")
        except OSError as error:
            raise self._broken(error) from error
        return value.decode(errors="replace")

    def write(self, handler: str, data: str = "") -> None:
        """Calls a write handler with at most MAX_WRITE bytes."""
        try:
            self._request("WRITEDATA", handler, data)
        except OSError as error:
            raise self._broken(error) from error
        except HandlerError as error:
            raise type(error)(_redact(str(error), data)) from None

    def fileno(self) -> int:
        """Between requests, this becomes readable only when the engine has gone."""
        return self._socket.fileno()

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def _request(self, verb: str, handler: str, data: str) -> None:
        payload = data.encode()
        if not re.fullmatch(r"[\w@/.-]+", handler, re.ASCII):
            raise HandlerError(f"{handler!r} is not a handler name")
        if len(payload) > MAX_WRITE:
            raise HandlerError(f"{handler}: {len(payload)} bytes are more than the limit of {MAX_WRITE}")
        self._socket.sendall(f"{verb} {handler} {len(payload)}\r\n".encode() + payload)
        lines = [self._line()]
        while lines[-1][3:4] == "-":
            lines.append(self._line())
        if not re.match(r"[25]\d\d ", lines[-1]):
            raise ConnectionError("the reply has no status")
        if lines[-1].startswith("5"):
            kind = NoHandlerError if lines[-1].startswith(("510", "511")) else HandlerError
            # Where there are several lines, the first only says that the handler failed.
            raise kind(f"{handler}: " + "; ".join(line[4:].strip() for line in lines[1:] or lines))

    def _line(self) -> str:
        line = self._replies.readline(2 * MAX_WRITE)
        if not line.endswith(b"\n"):
            raise ConnectionError("the engine closed the connection")
        return line.decode(errors="replace").rstrip("\r\n")

    def _broken(self, error: OSError) -> ConnectionError:
        self.close()
        return ConnectionError(f"{self._path}: {error.strerror or error}")


def _redact(message: str, data: str) -> str:
    """A handler may quote what it refused, and that may hold a key. Short words such as `route` stay."""
    return re.sub(r"\w{12,}", lambda word: "..." if word[0] in data else word[0], message)
