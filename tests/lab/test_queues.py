"""A verified and an unverified flood meet at a bottleneck. Each alone would fill it."""

import re
import time
from contextlib import ExitStack, contextmanager

import pytest

from lab.helpers import PATIENCE, PORT, editing_bird, eventually, monitoring, parse_topology
from passgate.lab import bird
from passgate.lab.launch import running_lab
from passgate.lab.readiness import wait_until_ready
from passgate.lab.traffic import numbered, udp
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

# The same two senders reach each sink through another kind of queue.
TOPOLOGY = """
version = 1
as = [
    { number = 1, routers = ["Source"], hosts = { Verified = "Source" }, upgraded = true },
    { number = 2, routers = ["Old"], hosts = { Legacy = "Old" } },
    { number = 3, routers = ["Weighted"], upgraded = true, weights = { verified = 7, unverified = 3 } },
    { number = 4, routers = ["Priority"], upgraded = true },
    { number = 5, routers = ["R5"], hosts = { WeightedSink = "R5" }, upgraded = true },
    { number = 6, routers = ["R6"], hosts = { PrioritySink = "R6" }, upgraded = true },
    { number = 7, routers = ["R7"], hosts = { LegacySink = "R7" } },
]
link = [
    { ends = ["Source", "Weighted"], provider = "Weighted" },
    { ends = ["Source", "Priority"], provider = "Priority" },
    { ends = ["Old", "Weighted"], provider = "Weighted" },
    { ends = ["Old", "Priority"], provider = "Priority" },
    { ends = ["Weighted", "R5"], provider = "Weighted", rate = "2Mbps" },
    { ends = ["Priority", "R6"], provider = "Priority", rate = "2Mbps" },
    { ends = ["Old", "R7"], provider = "Old", rate = "2Mbps" },
]
"""
SIZE = 1000
CAPACITY = 2_000_000 / 8 / (SIZE + 42)
HOLD_SECONDS = 3  # the least that BGP allows


@pytest.fixture(scope="module", params=ENGINES)
def lab(request):
    topology = parse_topology(TOPOLOGY)
    with running_lab(topology.with_engine(engine_or_skip(request.param).name)) as lab:
        yield lab


def arrivals(lab, sink, senders):
    """Packets per second from each sender, counted while the queues are full."""
    target = {"port": PORT, "seconds": PATIENCE}
    flood = {"targets": [lab.address(sink)], "size": SIZE, "per_second": 3 * CAPACITY, **target}
    floods = [lab.job(sender, udp.send, source=lab.address(sender), **flood) for sender in senders]
    try:
        time.sleep(1)
        counter = lab.job(sink, udp.sink, address=lab.address(sink), port=PORT, seconds=2.5)
        counts = counter.wait()
    finally:
        for job in floods:
            job.stop()
    return [counts.get(lab.address(sender), 0) / 2.5 for sender in senders]


def test_weighted_queues_share_as_configured(lab):
    verified, legacy = arrivals(lab, "WeightedSink", ["Verified", "Legacy"])
    assert verified / (verified + legacy) == pytest.approx(0.7, abs=0.05)
    assert verified + legacy < 1.1 * CAPACITY


def test_priority_queues_give_legacy_traffic_only_what_is_left(lab):
    verified, legacy = arrivals(lab, "PrioritySink", ["Verified", "Legacy"])
    assert legacy / (verified + legacy) < 0.05
    assert verified + legacy < 1.1 * CAPACITY


def test_a_legacy_router_keeps_to_its_links_rate(lab):
    (legacy,) = arrivals(lab, "LegacySink", ["Legacy"])
    assert 0 < legacy < 1.1 * CAPACITY


@pytest.mark.parametrize(("ttl", "exempt"), [(255, True), (64, False)])
def test_only_single_hop_traffic_is_exempt_and_only_up_to_the_control_rate(lab, ttl, exempt):
    port = lab.layout.node("Priority").port("Old")
    ours, neighbours = str(port.addresses[0].ip), str(port.far.addresses[0].ip)
    allowance = 10_000_000 / 8 / (SIZE + 42)  # packets a second
    flood = {"source": neighbours, "targets": [ours], "size": SIZE, "per_second": 3 * allowance}
    target = {"port": PORT, "seconds": PATIENCE}
    lab.run("Old", "sysctl", f"net.ipv4.ip_default_ttl={ttl}")
    with (
        lab.counting("Priority", "to_Old/verify") as judged,
        lab.job("Priority", numbered.receive, address=ours, **target) as sink,
    ):
        started = time.monotonic()
        sent = lab.job("Old", udp.send, count=int(6 * allowance), **flood, **target).wait()["sent"]
        arrived = len(sink.stop())
        limit = allowance * (time.monotonic() - started)

    assert (judged["link_source"] > sent / 2) != exempt
    assert (arrived < 1.1 * limit) == exempt


@contextmanager
def flooded_session(lab, exempt):
    """Fills the link from Priority to R6 with verified packets. Yields a count of R6's expired hold timers.

    Without TTL security a session's packets are not exempt: they queue as any others from a link's subnet.
    """
    security = f"security {'on' if exempt else 'off'}"
    # The description tells the new session from the last, which BIRD may still be closing.
    settings = f'hold time {HOLD_SECONDS}; ttl {security}; description "{security}";'
    ends = {"Priority": "to_R6_v4", "R6": "to_Priority_v4"}

    def is_up(router):
        details = bird.ask(lab.layout.node(router), lab.directory, f"show protocols all {ends[router]}")
        return security in details and re.search(rf"Hold timer: .*/{HOLD_SECONDS}\n", details)

    flood = {"targets": [lab.address("PrioritySink")], "size": SIZE, "per_second": 3 * CAPACITY}
    log = lab.directory.log("R6", "bird")
    with ExitStack() as edits:
        for router, name in ends.items():
            edits.enter_context(
                editing_bird(lab, router, (f"(bgp {name} from session {{)", rf"\1 {settings}"))
            )
        eventually(lambda: all(map(is_up, ends)))
        wait_until_ready(lab, PATIENCE)
        before = log.read_text().count("Hold timer expired")
        with lab.job(
            "Verified", udp.send, source=lab.address("Verified"), port=PORT, seconds=PATIENCE, **flood
        ):
            yield lambda: log.read_text().count("Hold timer expired") - before


def test_a_bgp_session_stays_up_through_a_flood(lab):
    def overflow():
        return int(lab.read_handler("Priority", "to_R6/to_wire/queues/verified.drops"))

    with flooded_session(lab, exempt=True) as expiries:
        # The link refuses two thirds of the flood, so this takes two hold times.
        enough = overflow() + 2 * HOLD_SECONDS * 2 * CAPACITY
        eventually(lambda: overflow() > enough)
        assert expiries() == 0
        assert all(lab.bgp_sessions("R6").values())


def test_a_bgp_session_that_is_not_exempt_falls_to_the_flood(lab):
    # Nothing stamps the session's packets, so R6 would otherwise drop them even without a flood.
    with monitoring(lab, "R6"), flooded_session(lab, exempt=False) as expiries:
        eventually(expiries)
