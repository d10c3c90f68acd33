"""`hops.json`: the routers that may hold a secret of each of our reservations.

One that has left the path keeps its secret for a while. If the path came back to it after a restart had put a
new secret in that epoch, it would drop our packets as forged.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from pydantic import Field

from passgate.control.fields import Address, Network
from passgate.control.reservations.paths import Router
from passgate.control.state import Record, read_record, write_record
from passgate.errors import UserError
from passgate.wire.reservation import Name

log = logging.getLogger(__name__)

FILE = "hops.json"
MAX_BYTES = 32 << 20  # above the most reservations, each with the longest path of the largest ASes
POLL_SECONDS = 0.1
RETRY_SECONDS = 10

Hops = Mapping[Name, tuple[Router, ...]]


class _Hop(Record):
    asn: int = Field(ge=0, lt=2**32)
    address: Address


class _Reservation(Record):
    source: Network
    number: int
    hops: list[_Hop]


class _HopsFile(Record):
    version: int = 1
    reservations: list[_Reservation]


def load_hops(directory: Path) -> Hops:
    saved = read_record(directory / FILE, _HopsFile, MAX_BYTES)
    return {
        Name(it.source, it.number): tuple(Router(hop.asn, hop.address) for hop in it.hops)
        for it in (saved.reservations if saved else ())
    }


def save_hops(directory: Path, hops: Hops) -> None:
    rows = [
        _Reservation(source=source, number=number, hops=[_Hop(**it._asdict()) for it in routers])
        for (source, number), routers in hops.items()
    ]
    write_record(directory / FILE, _HopsFile(reservations=rows), indent=None)


async def keep_hops_saved(
    directory: Path, saved: Hops, current: Callable[[], Hops], counters: Counter[str]
) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        if (hops := current()) == saved:
            continue
        try:
            await asyncio.to_thread(save_hops, directory, hops)
            saved = hops
        except UserError as error:  # a full disk is no reason to give up a reservation
            log.warning("%s", error)
            counters["state_write_errors"] += 1
            await asyncio.sleep(RETRY_SECONDS)
