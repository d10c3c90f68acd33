"""PuzzleSolver on every engine: its frames are those that the Python library makes."""

import contextlib
import os
import signal
import subprocess
from dataclasses import replace

import pytest
from scapy.layers.l2 import Ether

from passgate.wire.lan.puzzle import Alert, Freshness, Payment, Scheme
from puzzles.frames import (
    BEACONS,
    CLIENT_ETHERNET,
    SERVER_ETHERNET,
    alert_frame,
    datagram,
    frame,
    handshake,
    paid,
    request,
    sources,
    write_timed,
)
from support.engines import engine_or_skip
from support.waiting import wait_until
from support.workbench import connect, read_capture, running, write_config

OUT = "out :: ToDump(out.pcap, SNAPLEN 0, UNBUFFERED true)"
# Frames from the server's Ethernet address come from the wire.
SIDES = f"""sides :: Classifier(6/{SERVER_ETHERNET.replace(":", "")}, -); sides[1] -> solver;
    sides[0] -> alerts :: PuzzleAlerts(solver) -> host :: ToDump(host.pcap, SNAPLEN 0, UNBUFFERED true)"""


@contextlib.contextmanager
def stepping(engine, graph, batches, into="solver"):
    """Gives a function that sends the next batch, and waits until so many frames have left."""
    config = f"require(passgate); beacons :: PuzzleBeacons; {graph}; {sources(batches, into)}"
    with running(engine, config) as (process, control):
        numbers = iter(range(len(batches)))

        def step(left):
            control.write(f"s{next(numbers)}.active", "true")
            wait_until(lambda: int(control.read("out.count")) >= left)
            return read_capture("out.pcap")

        yield step, control, process


@pytest.mark.parametrize(
    ("service", "asked"),
    [("", handshake(1)), ("PORTS 53,", request(b"odd")), ("PORTS 53,", request(b"even", 6))],
    ids=["frames", "ipv4", "ipv6"],
)
def test_each_repetition_pays_more_up_to_the_limit(engine, service, asked):
    graph = f"solver :: PuzzleSolver({service} DIFFICULTY 512, MAX_DIFFICULTY 1024) -> {OUT}"
    with stepping(engine, graph, [[frame(asked)]] * 5) as (step, control, _):
        sent = [step(n) for n in range(1, 6)][-1]
        assert int(control.read("solver.solved")) == 4
    bids = [paid(asked, bid, attempt=n) for n, bid in enumerate([512, 768, 1024, 1024])]
    assert sent == [frame(asked), *bids]


def test_padding_copies_and_beacons_and_being_switched_off(engine):
    asked = [handshake(n) for n in range(3)]
    arguments = "SCHEME hash, DIFFICULTY 9, EAGER true, PADDING 1514, COPIES 3, BEACONS beacons"
    batches = [[frame(one)] for one in asked]
    with stepping(engine, f"solver :: PuzzleSolver({arguments}) -> {OUT}", batches) as (step, control, _):
        step(1)
        control.write("beacons.set", f"{BEACONS[2].hex()} 600s {BEACONS[1].hex()} 600s")
        step(4)
        control.write("solver.active", "false")
        sent = step(5)
    assert sent == [
        frame(asked[0]),
        *[paid(asked[1], 9, Scheme.HASH, 1514, beacon=BEACONS[2])] * 3,
        frame(asked[2]),
    ]


def test_no_bid_outgrows_the_mtu(engine):
    fits, too_long = request(bytes(548 - 16 - 65)), request(bytes(548 - 16 - 32))
    graph = f"solver :: PuzzleSolver(PORTS 53, DIFFICULTY 256, EAGER true, MTU 576) -> {OUT}"
    with stepping(engine, graph, [[frame(fits)]] * 3 + [[frame(too_long)]]) as (step, control, _):
        sent = [step(n) for n in range(1, 5)][-1]
        assert "puzzle_no_room 1" in control.read("solver.reasons")
    assert sent[:3] == [paid(fits, bid, attempt=n) for n, bid in enumerate([256, 512, 512])]
    assert (len(sent[2]), sent[3]) == (14 + 576, frame(too_long))


def test_forwarding_goes_on_and_the_engine_can_stop_while_a_long_puzzle_is_solved(engine):
    # No answer to this one lies among the first 2^26, which take seconds.
    slow, other = frame(request(b"slow")), frame(replace(request(b"other"), server=("192.0.2.1", 54)))
    graph = f"solver :: PuzzleSolver(PORTS 53, SCHEME hash, DIFFICULTY 32, EAGER true) -> {OUT}"
    with stepping(engine, graph, [[slow, other], [slow, other]]) as (step, control, process):
        step(1)
        assert step(3) == [other, slow, other]
        assert int(control.read("solver.solved")) == 0
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0


@pytest.mark.parametrize(("service", "asked"), [("", handshake(1)), ("PORTS 53,", request(b"ask", 6))])
def test_one_alert_is_heeded_for_each_inquiry_and_only_within_the_limits(engine, service, asked):
    alert = Alert(Scheme.SQRT, Freshness.CHALLENGE, 1, 512, 400, 77, asked.tag, b"c" * 32)
    strays = [replace(alert, tag=bytes(8)), replace(alert, difficulty=2048), replace(alert, padding=9000)]
    alerts = [alert_frame(asked, one) for one in (*strays, alert, alert)]
    graph = f"solver :: PuzzleSolver({service} INTERACTIVE true, MAX_DIFFICULTY 1024) -> {OUT}; {SIDES}"
    with stepping(engine, graph, [[frame(asked)], alerts], "sides") as (step, control, _):
        step(1)  # apart, because a batching Classifier keeps no order between its outputs
        assert step(2) == [frame(asked, Payment()), paid(asked, 512, padding=400, challenge=alert)]
        wait_until(lambda: control.read("alerts.count") == "5")
        stray = "puzzle_other 1" if service else "puzzle_stray_alert 1"
        assert set(control.read("alerts.reasons").splitlines()) == {
            stray,
            "puzzle_alert 1",
            "puzzle_unheeded 3",
        }
    assert read_capture("host.pcap") == (alerts[:1] if service else [])


def test_nothing_from_the_wire_is_paid_for_or_sent_back(engine):
    asked, back = request(b"own"), Ether(src=SERVER_ETHERNET, dst=CLIENT_ETHERNET)
    ends = [(asked.client, asked.server), (asked.server, asked.client), (("192.0.2.7", 9), asked.client)]
    arriving = [datagram(*pair, b"PGPA, but no alert", back) for pair in ends] * 2
    graph = f"solver :: PuzzleSolver(PORTS 53, EAGER true, DIFFICULTY 256) -> {OUT}; {SIDES}"
    with stepping(engine, graph, [[*arriving, frame(asked)]], "sides") as (step, _, _):
        assert step(1) == [paid(asked, 256)]
    assert read_capture("host.pcap") == arriving


@pytest.mark.parametrize(("service", "asked"), [("", handshake(1)), ("PORTS 53,", request(b"ask"))])
def test_a_solver_meets_an_interactive_guard(engine, service, asked):
    graph = f"""solver :: PuzzleSolver({service} INTERACTIVE true)
        -> guard :: PuzzleGuard({service} INTERACTIVE true, UNPAID false, COPIES 2,
                                ETHERNET {SERVER_ETHERNET}) -> {OUT};
        guard[1] -> Queue -> Unqueue -> PuzzleAlerts(solver) -> Discard"""
    with stepping(engine, graph, [[frame(asked)]]) as (step, control, _):
        assert step(1) == [frame(asked)]
        assert set(control.read("guard.reasons").split()[::2]) == {
            "puzzle_alerted",
            "puzzle_copy",
            "puzzle_paid",
        }


@pytest.mark.parametrize(("terms", "reason"), [("", "paid 1"), (", ACTIVE false", "unpaid 2")])
def test_the_library_for_handshakes(engine, terms, reason):
    graph = f"""require(library puzzles.click); puzzles :: PuzzleHandshakes(RATE 1000{terms});
        solver :: Null -> [1]puzzles[1] -> Queue -> Unqueue -> [0]puzzles[0] -> {OUT}"""
    with stepping(engine, graph, [[frame(handshake(1))]] * 2) as (step, control, _):
        step(1)
        assert step(2) == [frame(handshake(1))] * 2
        assert f"puzzle_{reason}" in control.read("puzzles/guard.reasons")


@pytest.mark.upstream
def test_threads_share_a_solver_and_a_guard():
    asked = [[frame(handshake(100 * thread + n)) for n in range(50)] for thread in range(3)]
    config = write_config(f"""require(passgate); ControlSocket(UNIX, control);
        solver :: PuzzleSolver(EAGER true, DIFFICULTY 256)
            -> guard :: PuzzleGuard(DIFFICULTY 256, RATE 2000, WAIT 60s, CAPACITY 300) -> Discard;
        {sources(asked, "solver")} StaticThreadSched(s0 0, s1 1, s2 2, s3 3, solver 1, guard 2);
        s3 :: FromDump(prepaid.pcap, ACTIVE false) -> guard;""")
    write_timed("prepaid.pcap", [paid(handshake(900 + n), 256) for n in range(50)] * 2)
    engine = engine_or_skip("fastclick")
    command = [*engine.command(config), "-j", "4"]
    with subprocess.Popen(command, env=os.environ | engine.environment(config)) as process:
        try:
            with connect() as control:
                for number in range(4):
                    control.write(f"s{number}.active", "true")
                wait_until(
                    lambda: (control.read("guard.served"), control.read("guard.count")) == ("200", "250")
                )
                assert control.read("guard.reasons").split() == [
                    "puzzle_paid",
                    "200",
                    "puzzle_duplicate",
                    "50",
                ]
        finally:
            process.kill()
