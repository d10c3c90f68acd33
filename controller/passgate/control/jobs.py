"""Runs a daemon's jobs side by side."""

import asyncio
import signal
from collections.abc import Coroutine, Iterable
from typing import Any


async def until_one_ends(jobs: Iterable[Coroutine[Any, Any, Any]]) -> None:
    """Then cancels the others, waits for them, and raises what the first one raised."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
