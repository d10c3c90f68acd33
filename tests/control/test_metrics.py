"""The Prometheus endpoint, read with the library's own parser."""

import logging
import re
import socket
import threading
from collections import Counter
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from threading import Event, Thread

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from control.mesh import config
from passgate.control.config import MetricsConfig
from passgate.control.metrics import collector, server, serving_metrics
from passgate.control.metrics.top_ases import TERM_SECONDS, TopAses
from passgate.control.status import Status
from passgate.dataplane.counters import Counters, Device, PeerCounts, Queue, ReplayGauges, Step
from passgate.dataplane.interface import DataPlaneError, ModeState
from support.ports import free_port
from support.waiting import wait_until

ODD_NAME = 'a"b\\c\n} 1'
SPOOFED = ("as_packets_total", "unstamped")
STATUS = {
    "identity": {
        "asn": 1,
        "fingerprint": "f" * 16,
        "old_fingerprint": None,
        "parity": 1,
        "serial": 9,
        "endpoints": [],
    },
    "stamp_parity": 0,
    "bgp": {"established": True, "synchronized": False, "originated": False, "advertising": False},
    "dataplane": {"connected": True, "programmed": True, "up_to_date": False, "error": "not for labels"},
    "route_count": 5,
    "peers": [],
    "peer_count": 3,
    "rekey": {
        "role": "alone",
        "phase": "hold_down",
        "age_seconds": 60,
        "next_rekey": None,
        "not_periodic": None,
        "waiting_for": None,
    },
    "counters": {"updates": 4},
    "piskes": {
        "asn": 1,
        "epoch_seconds": 60,
        "certificate_expires": 99,
        "secret_fingerprint": "f" * 16,
        "listening": [],
        "problems": ["not for labels"],
        "certificates": 2,
        "certificates_lapsed": 1,
        "prefixes": 3,
        "first_level_keys": 4,
        "unreachable": [7],
        "connections": 0,
        "engines": [{"socket": "guard.sock", "element": "piskes", "supplied": True, "error": None}],
        "counters": {"request_replayed": 6},
    },
}


class FakeMeter:
    def __init__(self):
        self.reads, self.running, self.peers = 0, True, {7: PeerCounts(5, 1)}

    def mode_state(self):
        return ModeState("enforce", "lapsed")

    def counters(self):
        self.reads += 1
        if not self.running:
            raise DataPlaneError("gone")
        tally = Counter({("dropped", "unstamped"): 2, ("demoted", "unstamped"): 3, ("demoted", "no_slot"): 1})
        return Counters(
            steps={"up/verify": Step("PassportVerify", tally), "stamp": Step("PassportStamp", Counter(), 2)},
            queues={"up/to_wire/queues/verified": Queue(drops=8, length=1)},
            devices={ODD_NAME: Device(received=6, missed=4)},
            replay=ReplayGauges(checked=5, fill=0.25, load=1.5, overloads=1, sources=2),
        )

    def peer_counts(self):
        return self.peers


@pytest.fixture
def meter(monkeypatch):
    monkeypatch.setattr(server, "read_status", lambda *_, peers: Status.model_validate(STATUS))
    monkeypatch.setattr(server, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(collector, "FRESH_SECONDS", 0)
    monkeypatch.setattr(collector, "REST_FACTOR", 0)
    return FakeMeter()


@pytest.fixture
def port(monkeypatch):
    """A free port, which is the default one too."""
    number = free_port()
    monkeypatch.setattr(server, "DEFAULT_PORT", number)
    return number


def serving(meter, asn=1, **metrics):
    return serving_metrics(config(asn).model_copy(update={"metrics": MetricsConfig(**metrics)}), meter)


def fetch(port, address="127.0.0.1"):
    """None if nothing answers."""
    connection = HTTPConnection(address, port, timeout=30)
    with suppress(ConnectionError), closing(connection):
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()


def scrape(port):
    families = text_string_to_metric_families(wait_until(lambda: fetch(port)))
    return {
        (it.name.removeprefix("passgate_"), *(it.labels[name] for name in sorted(it.labels))): it.value
        for family in families
        for it in family.samples
    }


def test_what_is_served(meter, port):
    with serving(meter):
        served, text = scrape(port), fetch(port)
        assert fetch(port, "127.0.0.2") is None
    assert {
        ("packets_total", "up", "unstamped", "verify", "dropped"): 2,
        ("packets_total", "up", "unstamped", "verify", "demoted"): 3,
        ("spared_packets_total", "up", "unstamped", "verify"): 3,
        ("made_packets_total", "", "stamp"): 2,
        ("queue_drops_total", "up", "to_wire/queues/verified"): 8,
        ("device_packets_total", ODD_NAME, "missed"): 4,
        ("as_packets_total", "7", "bad_mac"): 1,
        ("as_packets_total", "other", "verified"): 0,
        ("mode", "enforce"): 1,
        ("effective_mode", "enforce"): 0,
        ("effective_mode", "demote"): 0,
        ("effective_mode", "lapsed"): 1,
        ("lease", "lapsed"): 1,
        ("bgp", "established"): 1,
        ("bgp", "synchronized"): 0,
        ("peers",): 3,
        ("key_serial",): 9,
        ("rekey_phase", "hold_down"): 1,
        ("replay_fill_ratio",): 0.25,
        ("controller_events_total", "updates"): 4,
        ("piskes_events_total", "request_replayed"): 6,
        ("piskes_certificates", "lapsed"): 1,
        ("piskes_engine_supplied", "piskes", "guard.sock"): 1,
    }.items() <= served.items()
    assert ("spared_packets_total", "up", "no_slot", "verify") not in served
    assert "f" * 16 not in text and "not for labels" not in text

    page = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    documented = re.findall(r"`passgate_(\w+)`", "".join(re.findall(r"^\| `passgate_[^|]*", page, re.M)))
    assert {name for name, *_ in served} == set(documented)


def test_a_data_plane_that_is_away_leaves_no_stale_count(meter, port):
    with serving(meter):
        assert scrape(port)["source_up", "counters"] == 1
        meter.running = False
        served = scrape(port)
    assert (served["source_up", "counters"], served["source_up", "controller"]) == (0, 1)
    assert "packets_total" not in {name for name, *_ in served}


def test_many_scrapes_cost_one_reading(meter, port, monkeypatch):
    monkeypatch.setattr(collector, "FRESH_SECONDS", 600)
    with serving(meter):
        assert scrape(port) == scrape(port) == scrape(port)
    assert meter.reads == 1


def test_a_data_plane_that_hangs_holds_up_only_the_scrape(meter, port):
    asked, answer = Event(), Event()
    meter.peer_counts = lambda: (asked.set(), answer.wait(), {})[2]
    client = Thread(target=scrape, args=[port])
    try:
        with serving(meter):
            client.start()
            assert asked.wait(20)
        assert client.is_alive()
    finally:
        answer.set()
        client.join()


def test_a_second_controller_on_the_host_runs_without_the_default_port(meter, port, caplog):
    with ExitStack() as first:
        first.enter_context(serving(meter, asn=1))
        assert [key[1] for key in scrape(port) if key[0] == "info"] == ["1"]
        with serving(meter, asn=2):
            wait_until(lambda: "Address already in use; choose a port under [metrics]" in caplog.text)
            first.close()
            wait_until(lambda: "metrics" not in [thread.name for thread in threading.enumerate()])
            assert fetch(port) is None


def test_a_chosen_port_is_waited_for(meter, port, caplog):
    with socket.create_server(("127.0.0.1", port)) as squatter, serving(meter, port=port):
        wait_until(lambda: "trying again" in caplog.text)
        squatter.close()
        assert scrape(port)["ready",] == 0
    assert [record.levelno for record in caplog.records].count(logging.WARNING) == 1


def test_it_can_be_turned_off(meter, port):
    with serving(meter, enabled=False):
        assert "metrics" not in [thread.name for thread in threading.enumerate()]
        assert fetch(port) is None


def test_silent_clients_are_limited_and_time_out(meter, port, monkeypatch):
    monkeypatch.setattr(server, "CLIENT_SECONDS", 600)
    with serving(meter), ExitStack() as clients:
        scrape(port)
        # The scrape's place is freed after its answer, and must not come free among the silent ones.
        wait_until(lambda: not any("process_request" in thread.name for thread in threading.enumerate()))
        for _ in range(server.MAX_CLIENTS + 1):
            clients.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert fetch(port) is None
        monkeypatch.setattr(server, "CLIENT_SECONDS", 0.2)
        clients.close()
        scrape(port)
        with socket.create_connection(("127.0.0.1", port), timeout=20) as silent:
            assert silent.recv(1) == b""


def test_a_request_that_never_ends_is_cut_off(meter, port, monkeypatch):
    def refuses_more():
        try:
            client.sendall(b"x")
        except ConnectionError:
            return True

    with serving(meter):
        scrape(port)
        monkeypatch.setattr(server, "CLIENT_SECONDS", 0.2)
        with socket.create_connection(("127.0.0.1", port)) as client:
            wait_until(refuses_more)


def test_an_as_in_trouble_takes_the_place_of_a_busy_one_in_the_next_term():
    top = TopAses(1)
    top.observe({1: PeerCounts(1000)}, 0)
    top.observe({1: PeerCounts(2000), 2: PeerCounts(bad_mac=5)}, TERM_SECONDS - 1)
    assert top.series() == {"1": PeerCounts(2000), "other": PeerCounts(bad_mac=5)}
    top.observe({1: PeerCounts(3000), 2: PeerCounts(bad_mac=7)}, TERM_SECONDS)
    assert top.series() == {"2": PeerCounts(bad_mac=2), "other": PeerCounts(1000, bad_mac=5)}
    top.observe({1: PeerCounts(3001), 2: PeerCounts(bad_mac=7)}, 2 * TERM_SECONDS)
    assert top.series() == {"1": PeerCounts(2001), "other": PeerCounts(1000, bad_mac=5)}


def test_counts_go_on_rising_across_a_restart_of_the_engine():
    top = TopAses(1)
    for counts in ({1: PeerCounts(10, 10)}, {1: PeerCounts(3, 11)}, {}, {1: PeerCounts(1)}):
        top.observe(counts, 0)
    assert top.series()["1"] == PeerCounts(14, 21)


def test_without_places_the_ases_are_not_even_read(meter, port):
    meter.peer_counts = None
    with serving(meter, ases=0):
        assert {key[1] for key in scrape(port) if key[0] == "source_up"} == {"controller", "mode", "counters"}


def test_spoofing_every_as_makes_no_more_series(meter, port):
    meter.peers = {asn: PeerCounts(unstamped=asn) for asn in range(1, 20_001)}
    with serving(meter, ases=10):
        served = {key[1]: count for key, count in scrape(port).items() if key[::2] == SPOOFED}
    assert served.keys() == {"other", *map(str, range(19_991, 20_001))}
    assert sum(served.values()) == sum(meter.peers)


TRAFFIC = st.dictionaries(st.integers(1, 8), st.builds(PeerCounts, *[st.integers(0, 9)] * 4))


@settings(deadline=None, database=None)
@given(st.integers(0, 3), st.lists(st.tuples(TRAFFIC, st.sampled_from([1, TERM_SECONDS]))))
def test_series_are_bounded_never_fall_and_add_up(places, readings):
    top, counts, latest, now = TopAses(places), {}, {}, 0
    for traffic, pause in readings:
        counts = counts | {
            asn: PeerCounts(*map(sum, zip(counts.get(asn, PeerCounts()), new, strict=True)))
            for asn, new in traffic.items()
        }
        top.observe(counts, now := now + pause)
        assert len(top.series()) <= places + 1
        for name, values in top.series().items():
            assert all(new >= old for new, old in zip(values, latest.get(name, PeerCounts()), strict=True))
        latest |= top.series()
        assert sum(map(sum, latest.values())) == sum(map(sum, counts.values()))
