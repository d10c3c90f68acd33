"""The controller's end of the status socket."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress

from pydantic import BaseModel, TypeAdapter, ValidationError

from passgate.control.status import PeerStatus, Refusal, Request, Status
from passgate.errors import UserError

REQUEST_SECONDS = 5.0
REPLY_SECONDS = 300.0
MAX_CLIENTS = 64

_PEERS = TypeAdapter(list[PeerStatus])


class StatusServer:
    """`peers` gives a status's list in slices, because making all of it would hold up BGP for a second."""

    def __init__(
        self,
        handle: Callable[[Request], Awaitable[BaseModel]],
        peers: Callable[[], AsyncGenerator[list[PeerStatus], None]] | None = None,
    ) -> None:
        self._handle = handle
        self._peers = peers
        self._clients = 0

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._clients >= MAX_CLIENTS:
            writer.write(b'{"error": "the controller has its limit of %d clients"}\n' % MAX_CLIENTS)
            writer.close()
            return
        self._clients += 1
        try:
            with suppress(OSError, ValueError):  # a client that is silent, has left, or sends an endless line
                await self._converse(reader, writer)
        finally:
            self._clients -= 1
            if writer.transport.get_write_buffer_size():  # closing would wait for a client that does not read
                writer.transport.abort()
            writer.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        line = await asyncio.wait_for(reader.readline(), REQUEST_SECONDS)
        writer.transport.set_write_buffer_limits(0)  # so that `drain` waits for all
        async with asyncio.timeout(REPLY_SECONDS):
            try:
                request = Request.model_validate_json(line)
            except ValidationError:
                writer.write(b'{"error": "unknown request"}')
            else:
                await self._reply(request, writer)
            writer.write(b"\n")
            await writer.drain()

    async def _reply(self, request: Request, writer: asyncio.StreamWriter) -> None:
        try:
            reply = await self._handle(request)
        except UserError as error:
            reply = Refusal(error=str(error))
        if not (isinstance(reply, Status) and request.peers and self._peers):
            writer.write(reply.model_dump_json().encode())
            return
        writer.write(reply.model_dump_json(exclude={"peers"}).encode().removesuffix(b"}") + b',"peers":[')
        separator = b""
        async with aclosing(self._peers()) as slices:
            async for peers in slices:
                if peers:
                    writer.write(separator + _PEERS.dump_json(peers)[1:-1])
                    separator = b","
                    await writer.drain()
        writer.write(b"]}")
