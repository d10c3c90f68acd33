"""`passgate puzzle`, in this process but for the beacon server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from passgate.cli.puzzle import app
from passgate.errors import UserError
from passgate.lan.puzzles import calibration
from passgate.wire.lan.puzzle import Scheme
from puzzles.frames import handshake, paid, sources
from support.engines import engine_or_skip
from support.ports import free_port
from support.waiting import wait_until
from support.workbench import running

ENDS = "--client [2001:db8::9]:4000 --server [2001:db8::1]:53"
OLD, NEW = "11" * 32, "22" * 32


def puzzle(words, status=0):
    done = CliRunner().invoke(app, words.split(), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout) if "--json" in words else done.output


def free_place():
    return f"127.0.0.1:{free_port()}"


def test_primes():
    listed = puzzle("primes --json")["primes"]
    assert listed[5] == {"difficulty": 2048, "factor": 1695, "bits": 2058}
    assert puzzle("primes --search 512 --json")["primes"] == [listed[1]]
    assert puzzle("primes").splitlines()[1].split() == ["256", "435", "264"]


@pytest.mark.parametrize("terms", ["--difficulty 512 --method cipolla", "--scheme hash --padding 300"])
def test_solve_and_verify(terms):
    Path("request").write_bytes(b"hello")
    puzzle(f"solve request paid {terms} {ENDS} --beacon {OLD}")
    assert puzzle(f"verify paid {ENDS} --beacon {NEW} --beacon {OLD}").startswith("Valid: ")
    for words, reason in {
        f"paid {ENDS} --beacon {NEW}": "stale",
        f"paid {ENDS} --beacon {OLD} --difficulty 1024": "terms",
        f"paid {ENDS}": "terms",
        f"paid {ENDS.replace(':53', ':54')} --beacon {OLD}": "wrong",
        "request": "unpaid",
    }.items():
        assert puzzle(f"verify {words} --json", status=1)["reason"] == f"puzzle_{reason}"
        assert puzzle(f"verify {words}", status=1).startswith("Not valid: ")


def test_a_difficulty_names_its_scheme():
    Path("request").write_bytes(b"hello")
    puzzle("solve request paid --difficulty 256")
    assert puzzle("verify paid --difficulty 256 --json")["valid"]
    assert puzzle("verify paid --difficulty 24 --json", status=1)["reason"] == "puzzle_terms"


def test_calibration_chooses_the_easiest_that_costs_enough(monkeypatch):
    times = {f"{task}-{n}": [n * 1e4] for task in ("mueller", "verify") for n in Scheme.SQRT.difficulties}
    monkeypatch.setattr(
        calibration, "time_core", lambda *_, **__: times | {"hash-try": [100], "hash-verify": [200]}
    )
    chosen = puzzle("calibrate --time 15ms --json")
    assert (chosen["sqrt"]["difficulty"], chosen["hash"]["difficulty"]) == (1536, 18)
    assert "DIFFICULTY 8192, its hardest, and short of 1s" in puzzle("calibrate --time 1s")


def test_ask_says_what_it_tried():
    Path("request").write_bytes(b"hello")
    said = puzzle(f"ask {free_place()} request --difficulty 256 --bids 2 --timeout 10ms", status=1)
    assert said.endswith("after bids of 256, 512\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("solve missing out", "cannot read missing"),
        ("solve junk out --difficulty 1000", "1000 is no difficulty of sqrt"),
        ("solve junk out --server 192.0.2.1:53", "both --client and --server"),
        ("solve junk out --client [::1]:9 --server 192.0.2.1:53", "both be IPv4"),
        ("solve junk out --beacon 12", "64 hexadecimal digits"),
        ("solve /dev/zero out", "longer than the 65507 bytes"),
        ("verify junk", "junk: the footer is cut short"),
        ("ask localhost:53 junk", "not an address with a port"),
        ("ask ::1:53 junk", "not an address with a port"),
        ("ask 127.0.0.1:0 junk", "not an address with a port"),
        ("ask 127.0.0.1:9 junk --difficulty 512 --max-difficulty 256", "above the highest"),
        ("beacon keygen key", "exists already"),
        ("beacon package key out --days 200", "more than the 1,048,576"),
        ("beacon package key out --certificate junk", "junk is not a beacon server's certificate"),
        ("beacon show junk --trust key/public.pem", "junk is not a package"),
        ("beacon show junk --trust key/key.pem", "not an Ed25519 public key"),
        ("beacon package key key/key.pem --days 1", "holds a key, and is not replaced"),
        ("beacon certify key key/public.pem key/public.pem", "holds a key, and is not replaced"),
        ("beacon listen --trust junk --server 127.0.0.1:9" + " --package junk" * 9, "at most 8 packages"),
        ("beacon show /dev/zero --trust key/public.pem", "/dev/zero is not a package"),
        ("beacon show junk --trust /dev/zero", "not an Ed25519 public key"),
        ("beacon serve key", "give --to, --listen or both"),
        ("beacon listen --trust key/public.pem --listen 127.0.0.1:9", "give a --package"),
    ],
)
def test_a_mistake_is_named(words, cause):
    Path("junk").write_bytes(b"PGPZ")
    puzzle("beacon keygen key")
    with pytest.raises(UserError, match=cause):
        puzzle(words)
    assert not Path("out").exists()


def test_a_key_is_private():
    puzzle("beacon keygen key")
    assert [Path(path).stat().st_mode & 0o777 for path in ("key", "key/key.pem")] == [0o700, 0o600]
    Path("key/key.pem").chmod(0o640)
    with pytest.raises(UserError, match="others may read"):
        puzzle("beacon package key out")


def test_a_server_feeds_a_guard_and_a_solver_through_a_listener():
    for words in ("keygen authority", "keygen server", "certify authority server/public.pem server.cert"):
        puzzle(f"beacon {words}")
    serving, trusting = "--period 60 --certificate server.cert", "--trust authority/public.pem"
    made = puzzle(f"beacon package server package.bin --days 1 {serving} --json")
    assert puzzle(f"beacon show package.bin {trusting} --json") == made
    broadcast, unicast = free_place(), free_place()
    command = f"puzzle beacon serve server {serving} --to {broadcast} --listen {unicast} --for 120s --json"
    listening = f"beacon listen {trusting} --package package.bin --once"
    config = f"""require(passgate); beacons :: PuzzleBeacons;
        solver :: PuzzleSolver(BEACONS beacons, EAGER true)
            -> guard :: PuzzleGuard(BEACONS beacons) -> Discard;
        {sources([[handshake(1).data, paid(handshake(2), beacon=bytes(32))]], "solver")}"""

    passgate = Path(sys.executable).with_name("passgate")
    with (
        subprocess.Popen([passgate, *command.split()], stdout=subprocess.PIPE) as server,
        running(engine_or_skip("builtin"), config) as (_, control),
    ):
        try:
            fetched = puzzle(f"{listening} --server {unicast} --for 60s --json")
            heard = puzzle(f"{listening} --listen {broadcast} --control control --for 60s --json")
            assert "no beacon" in puzzle(f"{listening} --server {unicast} --padding 48 --for 0.2s", status=1)
        finally:
            server.terminate()
        assert heard["time"] >= fetched["time"] >= made["start"]
        assert control.read("beacons.current") == heard["beacon"][:8]
        control.write("s0.active", "true")
        wait_until(lambda: control.read("guard.count") == "2")
        assert control.read("guard.reasons").split() == ["puzzle_paid", "1", "puzzle_stale", "1"]
        assert json.load(server.stdout)["answered"] >= 1
    assert server.returncode == 0
