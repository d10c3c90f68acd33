import asyncio
import gc
from tempfile import TemporaryDirectory

import pytest

from passgate.control.daemon import GC_THRESHOLDS
from passgate.control.server import StatusServer
from passgate.control.status import PeerStatus, Status, read_status

KEY = {"asn": 1, "fingerprint": "", "old_fingerprint": None, "parity": 0, "serial": 1, "endpoints": []}
STATUS = Status(
    identity=KEY,
    stamp_parity=0,
    bgp=dict.fromkeys(["established", "synchronized", "originated", "advertising"], True),
    dataplane={"connected": True, "programmed": True, "up_to_date": True, "error": None},
    route_count=0,
    peers=[],
    counters={},
)


@pytest.mark.parametrize("slices", [[], [[]], [[2]], [[], [2, 3], [], [4]]])
@pytest.mark.parametrize("wanted", [True, False])
def test_peers_that_are_sent_in_slices_arrive_as_one_list(slices, wanted):
    async def handle(_):
        return STATUS

    async def peers():
        for numbers in slices:
            yield [PeerStatus(**KEY | {"asn": asn}, confirmed=True, held=False) for asn in numbers]

    async def ask(path):
        async with await asyncio.start_unix_server(StatusServer(handle, peers).answer, path):
            return await asyncio.to_thread(read_status, path, peers=wanted)

    with TemporaryDirectory() as directory:
        status = asyncio.run(ask(f"{directory}/status.sock"))
    assert [it.asn for it in status.peers] == [asn for numbers in slices for asn in numbers if wanted]
    assert status.model_copy(update={"peers": []}) == STATUS


def test_closed_connections_do_not_pile_up_under_the_controllers_thresholds():
    async def handle(_):
        return STATUS

    async def ask_often(path):
        async with await asyncio.start_unix_server(StatusServer(handle).answer, path):
            await asyncio.to_thread(lambda: [bool(read_status(path, peers=False)) for _ in range(1000)])

    def transports():
        return sum(issubclass(type(it), asyncio.Transport) for it in gc.get_objects())

    before = gc.get_threshold()
    gc.collect()
    at_first = transports()
    gc.set_threshold(*GC_THRESHOLDS)
    try:
        with TemporaryDirectory() as directory:
            asyncio.run(ask_often(f"{directory}/status.sock"))
        assert transports() - at_first < 300
    finally:
        gc.set_threshold(*before)
