import asyncio
import gc
from tempfile import TemporaryDirectory

import pytest

from control.test_config import GOOD
from passgate.control import daemon
from passgate.control.config import load_config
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


def test_closed_connections_do_not_pile_up_in_a_controllers_process(tmp_path, monkeypatch):
    async def handle(_):
        return STATUS

    async def ask_often(path):
        async with await asyncio.start_unix_server(StatusServer(handle).answer, path):
            await asyncio.to_thread(lambda: [bool(read_status(path, peers=False)) for _ in range(1000)])

    def transports():
        return sum(issubclass(type(it), asyncio.Transport) for it in gc.get_objects())

    async def instead_of_the_jobs(_):
        with TemporaryDirectory() as directory:
            await ask_often(f"{directory}/status.sock")

    monkeypatch.setattr(daemon.Controller, "run", instead_of_the_jobs)
    (tmp_path / "c.toml").write_text(GOOD)
    before = gc.get_threshold()
    gc.collect()
    at_first = transports()
    try:
        daemon.run(load_config(tmp_path / "c.toml"))
        assert transports() - at_first < 300
        assert gc.get_threshold() == daemon.GC_THRESHOLDS
    finally:
        gc.set_threshold(*before)
