"""The server's end of one TLS connection, which carries lines.

asyncio's own takes 256 KiB before the first byte and a megabyte from a client that does not read, and after a
failure only the cycle collector frees that. This one reads no further than the request in hand.
"""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

_CHUNK = 4096
_Result = TypeVar("_Result")


class TooLongError(Exception):
    pass


class Link:
    """Every failure of the connection, and its end, is an OSError."""

    def __init__(self, accepted: socket.socket, context: ssl.SSLContext) -> None:
        self._socket = accepted
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._unread = b""

    async def shake_hands(self) -> None:
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await self._drive(self._tls.do_handshake)

    async def read_line(self, limit: int) -> bytes:
        while (end := self._unread.find(b"\n", 0, limit + 1)) < 0:
            if len(self._unread) > limit:
                raise TooLongError
            if not (more := await self._drive(partial(self._tls.read, _CHUNK))):
                raise ConnectionResetError
            self._unread += more
        line, self._unread = self._unread[:end], self._unread[end + 1 :]
        return line

    async def write(self, data: bytes) -> None:
        await self._drive(partial(self._tls.write, data))

    def close(self) -> None:
        with suppress(OSError):
            self._socket.send(self._outgoing.read())  # the alert that says why a handshake failed
        self._socket.close()

    async def _drive(self, step: Callable[[], _Result]) -> _Result:
        loop = asyncio.get_running_loop()
        while True:
            with suppress(ssl.SSLWantReadError):
                result = step()
                await self._flush()
                return result
            await self._flush()
            await asyncio.sleep(0)  # a client that never pauses must not hold up the loop
            if not (received := await loop.sock_recv(self._socket, _CHUNK)):
                raise ConnectionResetError
            self._incoming.write(received)

    async def _flush(self) -> None:
        if self._outgoing.pending:
            await asyncio.get_running_loop().sock_sendall(self._socket, self._outgoing.read())
