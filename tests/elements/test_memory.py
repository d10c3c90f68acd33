"""Tables, files and arguments that ask for more than there is are refused, and the router carries on."""

import itertools
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from elements.stamped import KEY, counts, stamp, state, write_frames
from passgate.dataplane.controlsocket import HandlerError
from passgate.errors import UserError
from support.engines import engine_or_skip
from support.memory import run_capped
from support.waiting import wait_until
from support.workbench import running, write_config

PASSPORT = "s :: PassportState(1);"
PISKES = "s :: PiskesState(1);"


def cap(process, spare_mb):
    used_kb = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    limit = resource.RLIM_INFINITY if spare_mb is None else (used_kb + 1024 * spare_mb) * 1024
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (limit, resource.RLIM_INFINITY))


def host_routes(first, count=1000):
    """Each has a chain of branches to itself, and so takes 1.7 kB of the table."""
    return "".join(f"route 2001:{n >> 16:x}:{n & 0xFFFF:x}::1/128 7\n" for n in range(first, first + count))


def test_a_commit_without_memory_leaves_the_router_as_it_was(engine):
    write_frames("in.pcap", stamp(engine, 3))
    graph = (
        "source :: FromDump(in.pcap, ACTIVE false) -> v :: PassportVerify(passport, NEIGHBOR 1) -> Discard;"
    )

    def stage():
        control.write("passport.keys", "forget 1\n")
        control.write("passport.routes", "route 10.1.0.0/16 9\n")
        for first in range(0, 9000, 1000):
            control.write("passport.routes", host_routes(first))

    with running(engine, state(2, "CLOCK packets") + graph) as (process, control):
        stage()
        cap(process, 20)
        with pytest.raises(HandlerError, match="too little memory"):
            control.write("passport.commit")
        control.write("source.active", "true")
        wait_until(lambda: int(control.read("v.count")) == 3)
        assert counts(control.read("v.reasons")) == {"destination_ok": 3}

        cap(process, None)
        control.write("passport.commit")
        assert [control.read(f"passport.{it}_count").strip() for it in ("route", "peer")] == ["2", "1"]
        stage()
        control.write("passport.commit")
        assert [control.read(f"passport.{it}_count").strip() for it in ("route", "peer")] == ["9002", "0"]


@pytest.mark.parametrize(
    ("element", "handler", "line", "size"),
    [
        (PASSPORT, "routes", "route 2001:{0:x}::/32 " + "7 8 " * 60, "route_count"),
        (PASSPORT, "keys", "peer 1{0}", "peer_count"),
        (PISKES, "keys", f"key 1{{0}} 1 1 0 9 {KEY}", "key_count"),
    ],
    ids=["routes", "peers", "PISKES keys"],
)
def test_staging_without_end_is_refused_and_discarded(engine, element, handler, line, size):
    def stage_for_ever():
        for first in itertools.count(0, 200):
            control.write(f"s.{handler}", "".join(line.format(first + n) + "\n" for n in range(200)))

    with running(engine, f"require(passgate); {element}") as (process, control):
        cap(process, 18)
        with pytest.raises(HandlerError, match="too little memory"):
            stage_for_ever()
        cap(process, None)
        control.write(f"s.{handler}", line.format(1))
        control.write("s.commit")
        assert control.read(f"s.{size}").strip() == "1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("s :: PassportState(1, ROUTES /dev/zero)", "/dev/zero: line 1: a line is limited to 1 MiB"),
        ("s :: PiskesState(1, KEYS /dev/zero)", "a line is limited to 1 MiB"),
        ("s :: FpacState(RESERVATIONS /dev/zero)", "a line is limited to 1 MiB"),
        (PASSPORT + "PiskesState(2); PiskesState(3)", "too little memory"),
        (PASSPORT + "ReplayFilter(s, BLOCKS 16777216, FILTERS 16)", "no memory for 16 filters"),
        (PASSPORT + "ReplayFilter(s, BLOCKS 16777217)", "1 to 16777216"),
        (PASSPORT + "ReplayFilter(s, SOURCES 16000000)", "Cannot allocate memory"),
        (PISKES + "Idle -> g :: DnsGuard(s, PENDING 16777216) -> Idle; g[1] -> Idle", "too little memory"),
        (PISKES + "Idle -> g :: DnsGuard(s, RATE 1000000000) -> Idle; g[1] -> Idle", "more than 2 GiB"),
        (PISKES + "Idle -> PiskesIcmpCheck(s, RATE 10000000) -> Idle", "too little memory for this RATE"),
        ("Idle -> PuzzleGuard(CAPACITY 65537) -> Idle", "1 to 65536"),
        ("CounterFloodState(DIGESTS 99999999999999999999999)", "DIGESTS"),
    ],
)
def test_arguments_that_ask_for_too_much(text, cause):
    config = write_config(f"require(passgate); {text};")
    done = run_capped([*engine_or_skip("builtin").command(config), "-q"], 400)
    assert done.returncode == 1
    assert re.fullmatch(f"test.click:1: .*{cause}.*\n", done.stderr)


@pytest.mark.parametrize(
    ("line", "megabytes", "cause"),
    [
        ("#" + "x" * 60_000, 400, "a table's file is limited to 2 GiB"),
        (
            "route 2001:{1:x}::/32 " + "7 8 " * 8000 + "9",
            600,
            "line 2000: the table is limited to 32000000 ASes in all paths",
        ),
        (
            "route 2001:{0:x}:{1:x}::1/128 7",  # 20 nodes below each /48, and a fifteenth of one above it
            2000,
            r"line 8360\d\d: the table is limited to 16777216 nodes for long prefixes",
        ),
    ],
    ids=["bytes", "staged paths", "trie nodes"],
)
def test_a_file_without_end_meets_the_largest_limits(line, megabytes, cause):
    # The writer ends with its reader, or at twice the limit on bytes or at a million lines.
    count = min(10**6, 2**32 // len(line))
    write = f"for n in range({count}): print({line!r}.format(*divmod(n, 65536)))"
    config = write_config("require(passgate); s :: PassportState(1, ROUTES /dev/stdin);")
    with subprocess.Popen(
        [sys.executable, "-c", write], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as writer:
        done = run_capped([*engine_or_skip("builtin").command(config), "-q"], megabytes, stdin=writer.stdout)
    assert done.returncode == 1
    assert re.fullmatch(f"test.click:1: .*/dev/stdin: {cause}\n", done.stderr)


def test_a_file_is_read_in_pieces_and_its_lines_keep_their_numbers(engine):
    lines = [f"route 10.{n >> 8}.{n & 255}.0/24 7 # {'x' * 100}" for n in range(20_000)]
    config = write_config(
        "require(passgate); s :: PassportState(1, ROUTES routes); FromDump(in, STOP true) -> Discard"
    )
    write_frames("in", [])
    Path("routes").write_text("\n".join(["clear", *lines]))
    assert engine.run(config, handlers=["s.route_count"]) == {"s.route_count": "20000"}
    Path("routes").write_text("\n".join([*lines, "nonsense"]))
    with pytest.raises(UserError, match="routes: line 20001: 'nonsense' is not"):
        engine.check(config)
