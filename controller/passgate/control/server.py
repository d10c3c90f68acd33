"""The controller's end of the status socket."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress

from pydantic import BaseModel, TypeAdapter, ValidationError

from passgate.control.status import PeerStatus, Refusal, Request, Status
from passgate.errors import UserError

REQUEST_SECONDS = 5.0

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

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError):  # a client that is silent, has left, or sends an endless line
            line = await asyncio.wait_for(reader.readline(), REQUEST_SECONDS)
            try:
                request = Request.model_validate_json(line)
            except ValidationError:
                writer.write(b'{"error": "unknown request"}')
            else:
                await self._reply(request, writer)
            writer.write(b"\n")
            await writer.drain()
        writer.close()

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
