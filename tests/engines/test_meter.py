"""Reading an engine's counters, beside other readers."""

import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from passgate.dataplane.click_meter import ClickMeter
from passgate.dataplane.controlsocket import NoHandlerError
from passgate.dataplane.counters import Queue
from passgate.dataplane.interface import DataPlaneError
from passgate.dataplane.kernel_drops import KernelDrops
from support.waiting import wait_until
from support.workbench import running, write_capture


def test_queues_are_found_in_any_config_by_many_readers_at_once(engine):
    write_capture("in.pcap", [bytes(60)] * 5)
    config = "elementclass Port { input -> q :: Queue(2) -> Idle }; FromDump(in.pcap) -> lan :: Port;"
    meter = ClickMeter(Path("control"))
    with running(engine, config) as (process, _), ThreadPoolExecutor(8) as readers:
        wait_until(lambda: meter.counters().queues == {"lan/q": Queue(drops=3, length=2)})
        # More connect while it stands still than Click's listening socket has room for.
        process.send_signal(signal.SIGSTOP)
        readings = [readers.submit(meter.counters) for _ in range(8)]
        wait_until(lambda: all(it.running() or it.done() for it in readings))
        process.send_signal(signal.SIGCONT)
        assert [it.result().balance.dropped["queues"] for it in readings] == [3] * 8
    with pytest.raises(DataPlaneError, match="control"):
        meter.counters()


class Upstream:
    """A FromDevice of Click's."""

    def __init__(self, method):
        self.method, self.drops = method, 0

    def read(self, handler):
        if handler == "from.config":
            return f"eth0, METHOD {self.method}"
        if handler != "from.kernel_drops":
            raise NoHandlerError(handler)
        drops, self.drops = self.drops, 0 if self.method == "LINUX" else self.drops
        return str(drops)


def drops_seen(reader, engine, more):
    engine.drops += more
    return reader.read(engine, ["from"])["from"]


@pytest.fixture
def socket():
    Path("control").touch()
    return Path("control")


@pytest.mark.parametrize("method", ["LINUX", "PCAP"])
def test_no_reader_takes_the_kernels_drops_from_another(socket, method):
    engine, first, second = Upstream(method), KernelDrops(socket), KernelDrops(socket)
    assert [drops_seen(reader, engine, 5) for reader in (first, second, first)] == [5, 10, 15]

    Path("next").touch()
    Path("next").replace(socket)
    assert [drops_seen(reader, Upstream(method), more) for reader, more in [(first, 0), (second, 1)]] == [
        0,
        1,
    ]


@pytest.mark.parametrize("content", ["", "{", "[]", '{"version": 2}'])
def test_a_damaged_file_loses_a_running_reader_nothing(socket, content):
    engine, reader = Upstream("LINUX"), KernelDrops(socket)
    drops_seen(reader, engine, 5)
    Path("control.drops").write_text(content)
    assert drops_seen(reader, engine, 1) == drops_seen(KernelDrops(socket), engine, 0) == 6


def test_a_reader_that_may_not_write_the_file_counts_alone(socket):
    Path("precious").write_text("kept")
    Path("control.drops").symlink_to("precious")
    engine, reader = Upstream("LINUX"), KernelDrops(socket)
    assert [drops_seen(reader, engine, 5) for _ in range(2)] == [5, 10]
    assert Path("precious").read_text() == "kept"
