"""What a generator and a follower tell each other: lines of JSON inside TLS.

Each line holds the whole of its sender's state, so a new connection needs no history.
"""

import asyncio
import os
import ssl
import time
from collections.abc import Callable
from typing import Literal, TypeVar

from pydantic import BaseModel, Field, ValidationError

from passgate.control.state import Identity, IdentityRecord

LONGEST_LINE = 8192
HANDSHAKE_SECONDS = 5.0
LOOK_SECONDS = 0.05
HEARTBEAT_SECONDS = 3.0
SILENCE_SECONDS = 15.0


class _Message(BaseModel):
    """A later release may add fields, and keep the version."""

    version: Literal[1] = 1


class Order(_Message):
    """From the generator. It holds the private values."""

    identity: IdentityRecord
    withheld: bool
    former_serial: int | None = Field(ge=0, lt=2**32)
    next_rekey: float | None
    answered: int = 0  # the latest of the follower's requests
    refusal: str | None = None  # of that request


class Report(_Message):
    """From a follower."""

    asn: int
    installed: str | None  # the `summary` of the identity that is on its disk and in its data plane
    advertised: bool  # its routes carry that identity's new value
    problem: str | None = None
    requests: int = 0  # for a re-key, on this connection


class ChannelError(Exception):
    """The connection is of no more use. The text is fit for a log."""


Incoming = TypeVar("Incoming", Order, Report)


def summary(identity: Identity) -> str:
    old = identity.old.public.fingerprint if identity.old else "none"
    return f"{identity.serial} {identity.stamp_parity} {identity.new.public.fingerprint} {old}"


async def converse(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    say: Callable[[], _Message | None],
    kind: type[Incoming],
    hear: Callable[[Incoming], None],
) -> None:
    """Sends what `say` gives whenever it changes. Ends only by raising ChannelError or OSError."""
    tasks = [asyncio.create_task(job) for job in (_listen(reader, kind, hear), _speak(writer, say))]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _speak(writer: asyncio.StreamWriter, say: Callable[[], _Message | None]) -> None:
    said, repeat_at = None, 0.0
    while True:
        message = say()
        if message and (message != said or time.monotonic() >= repeat_at):
            said, repeat_at = message, time.monotonic() + HEARTBEAT_SECONDS
            writer.write(message.model_dump_json().encode() + b"\n")
            async with asyncio.timeout(SILENCE_SECONDS):
                await writer.drain()
        await asyncio.sleep(LOOK_SECONDS)


async def _listen(
    reader: asyncio.StreamReader, kind: type[Incoming], hear: Callable[[Incoming], None]
) -> None:
    while True:
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                message = kind.model_validate_json(await reader.readuntil())
        except asyncio.IncompleteReadError:
            raise ChannelError("the connection was closed") from None
        except (ValidationError, asyncio.LimitOverrunError):  # their texts may quote a private value
            raise ChannelError("it sent something other than a version 1 message") from None
        hear(message)


def cause_of(error: ChannelError | OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return "it has other credentials"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}); are the credentials the same?"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return "it is silent" if isinstance(error, TimeoutError) else str(error) or "the connection was closed"
