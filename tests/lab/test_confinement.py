"""A running lab, against awkward names, a careless shell, another user and its own daemons."""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from lab.helpers import PASSGATE, PATIENCE, eventually, ping
from passgate.cli.main import app
from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.lab import logs, rundir
from passgate.lab.lab import Lab
from passgate.lab.lan.daemon import Daemon
from passgate.lab.launch import end_lab, running_lab
from passgate.lab.protocol import SupervisorClient
from passgate.lab.topology import load_topology
from passgate.lab.traffic import udp
from support.faults import small_disk
from support.strangers import NOBODY, as_stranger, open_directory

pytestmark = pytest.mark.lab

# Each name is a word of Click, BIRD, FRR, iproute2, nftables, a zone file or Python.
ROUTER = "elementclass"
AWKWARD = """
version = 1
engine = "builtin"
exchange = [{ name = "mininet", number = 9, members = ["elementclass", "passgate"] }]
dns_server = [{ host = "IN", guard = false }]

[[as]]
number = 1
upgraded = true
piskes = true
routers = ["elementclass"]
hosts = { all = "elementclass", define = "elementclass", lo = "elementclass" }

[[as]]
number = 2
bgp = "frr"
routers = ["passgate"]
hosts = { IN = "passgate", exit = "passgate", drop = "passgate" }
nat = { default = "drop" }
"""
POISON = "raise SystemExit('root ran a file of the working directory')"


@pytest.fixture(scope="module")
def place():
    with open_directory() as directory:
        yield directory


@pytest.fixture(scope="module")
def lab(place):
    """With the longest paths, no umask, and fewer descriptors than its terminals take."""
    topology = place / "-$(touch ran); 'a' \"b\"\n[bold].toml"
    topology.write_text(AWKWARD)
    (place / "json.py").write_text(POISON)
    up = [PASSGATE, "lab", "up", "--json", "--name", "n" * 32, "--", topology.name]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(rundir.ROOT_VARIABLE, f"{place}/".ljust(44, "r"))
        done = subprocess.run(
            ["prlimit", "--nofile=24:", *up], cwd=place, umask=0, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        found = Lab.find(json.loads(done.stdout)["name"])
        yield found
        end_lab(found.directory)


def processes(lab):
    """Their directories in the machine's /proc."""
    namespace, found = Path(f"/proc/{SupervisorClient(lab.directory).pid()}/ns/pid").readlink(), []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [process] if (process / "ns/pid").readlink() == namespace else []
    return found


def within_reach(paths):
    found = []
    for path in paths:
        with suppress(PermissionError, FileNotFoundError, ProcessLookupError):
            if path.is_socket():
                with socket.socket(socket.AF_UNIX) as client:
                    client.connect(str(path))
            else:
                os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
            found.append(path)
    return found


def test_the_words_of_every_config_are_only_names(lab, place):
    eventually(lambda: ping(lab, "default", lab.address("all"), 1))
    assert lab.run("lo", "dig", "+short", f"@{lab.address('IN')}", "exit.lab.test").strip() == lab.address(
        "exit"
    )
    scrape = "exec 3<>/dev/tcp/127.0.0.1/9253; printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3"
    ports = {f"to_{port.far.node.name}" for port in lab.layout.node(ROUTER).ports}
    assert set(re.findall(r'\bport="([^"]*)"', lab.run(ROUTER, "bash", "-c", scrape))) == ports
    assert not (place / "ran").exists()


def test_a_tool_imports_nothing_from_the_working_directory(lab, place, monkeypatch):
    monkeypatch.chdir(place)
    with lab.job("lo", udp.sink, seconds=PATIENCE, address=lab.address("lo"), port=7000) as sink:
        assert sink.stop() == {}


def test_another_user_opens_no_file_or_socket_of_the_lab(lab):
    root = lab.directory.path.parent
    paths = [root, *root.rglob("*")]
    assert {"lab.sock", "engine.sock", "status.sock", "bgpd.vty", "bird.sock"} <= {it.name for it in paths}
    assert as_stranger(lambda: within_reach(paths)) == []


def test_it_is_the_directories_that_stop_that_user_and_keys_are_closed_even_without_them(lab):
    directories = lab.directory.path.parent, lab.directory.path
    paths = [it for it in lab.directory.path.rglob("*") if it.suffix in (".key", ".pem", ".json", ".click")]
    keys = {
        it for it in paths if it.parent.name == rundir.STATE_DIRECTORY or b"PRIVATE KEY" in it.read_bytes()
    }
    try:
        for directory in directories:
            directory.chmod(0o755)
        opened = as_stranger(lambda: within_reach(paths))
    finally:
        for directory in directories:
            directory.chmod(0o700)
    assert lab.directory.file(ROUTER, rundir.ENGINE_CONFIG) in opened
    assert len(keys) >= 3
    assert keys.isdisjoint(opened)


def test_another_user_gets_into_no_process_and_finds_no_secret_on_a_command_line(lab):
    members, supervisor = processes(lab), SupervisorClient(lab.directory).pid()
    doors = [it / name for it in members for name in ("environ", "mem", "root", "cwd", "fd", "ns/net")]
    assert len(members) > len(lab.layout.nodes) + len(lab.plan.services)
    assert as_stranger(lambda: within_reach(doors)) == []
    with pytest.raises(PermissionError):
        as_stranger(lambda: os.kill(supervisor, 0))
    stored = "".join(
        it.read_text() for it in lab.directory.file(ROUTER, rundir.STATE_DIRECTORY).glob("*.json")
    )
    secrets = re.findall(r"[\w+/]{40,}", stored)
    assert secrets
    for process in members:
        with suppress(FileNotFoundError, ProcessLookupError):
            shown = (process / "cmdline").read_text() + (process / "environ").read_text()
            assert not any(secret in shown for secret in secrets)


@pytest.mark.parametrize("words", ["status", "exec lo -- true", "link lo elementclass down", "down"])
def test_another_users_command_is_refused(lab, words):
    error = as_stranger(lambda: CliRunner().invoke(app, ["lab", *words.split()]).exception)
    assert isinstance(error, UserError)
    assert "labs need root" in str(error)
    lab.require_services()


def test_labs_may_be_kept_where_others_can_only_look(place, monkeypatch):
    (place / "listable").mkdir(mode=0o755)
    monkeypatch.setenv(rundir.ROOT_VARIABLE, str(place / "listable"))
    directory, lock = rundir.claim(None, "lab")
    os.close(lock)
    assert as_stranger(lambda: within_reach([directory.path, directory.path / rundir.MARKER])) == []


@pytest.mark.parametrize(("owner", "mode", "cause"), [(NOBODY, 0o700, "another user"), (0, 0o1777, "mode")])
def test_labs_are_not_kept_where_another_user_can_write(place, monkeypatch, owner, mode, cause):
    (planted := place / f"root{owner}/planted").mkdir(parents=True)
    (planted / rundir.MARKER).touch()
    os.chown(planted.parent, owner, owner)
    planted.parent.chmod(mode)
    monkeypatch.setenv(rundir.ROOT_VARIABLE, str(planted.parent))
    for attempt in (lambda: rundir.claim(None, "lab"), rundir.living):
        with pytest.raises(UserError, match=cause):
            attempt()
    assert list(planted.parent.iterdir()) == [planted]


@pytest.mark.parametrize(
    "line", [b"5\n", b'{"stop": 5}\n', b'{"stop": [[], []]}\n', b"[" * 100_000, b"\xff\n"], ids=len
)
def test_nonsense_does_not_end_the_supervisor(lab, line):
    with socket.socket(socket.AF_UNIX) as client, suppress(ConnectionError):
        client.settimeout(PATIENCE)
        client.connect(str(lab.directory.socket))
        client.sendall(line)
        assert client.recv(1) == b""
    lab.require_services()


def test_the_supervisor_waits_for_a_client_that_is_held_up(lab):
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE)
        client.connect(str(lab.directory.socket))
        time.sleep(1)
        client.sendall(b"{}\n")
        assert client.recv(1) == b"{"


def test_a_service_that_is_not_there_is_named(lab):
    with pytest.raises(UserError, match="lo has no service 'bird'"):
        lab.stop_service("lo", "bird")


@pytest.mark.parametrize("daemon", ["nsd", "of-a-lan"])
def test_a_log_keeps_only_its_last_lines(lab, daemon):
    log = lab.directory.log("IN", daemon)
    write_atomically(log, b"a line of the log\n" * (logs.MAX_BYTES // 16) + b"the last\n")
    eventually(lambda: log.stat().st_size < logs.MAX_BYTES / 2 and "the last" in logs.tail(log))
    note, first, *_ = log.read_text().splitlines()
    assert "earlier lines were dropped" in note
    assert first == "a line of the log"


def test_a_daemons_output_is_its_own_after_a_restart_and_a_trim(tmp_path):
    log = tmp_path / "daemon.log"
    log.write_text("of an earlier one\n" * 100_000)
    daemon = Daemon(["echo", "ready"], log)
    daemon.wait()
    assert daemon.output == "ready\n"
    with log.open("a") as file:
        file.write("a line\n" * (logs.MAX_BYTES // 6) + "the last\n")
    logs.trim(log)
    assert daemon.output.endswith("a line\nthe last\n")


def test_a_full_disk_is_one_line_and_leaves_no_lab(place, monkeypatch):
    monkeypatch.setenv(rundir.ROOT_VARIABLE, str(place / "disk/labs"))
    with small_disk(place / "disk") as fill:
        fill()
        with pytest.raises(UserError, match="No space left"), running_lab(load_topology("figure1")):
            pass
        assert not list((place / "disk/labs").iterdir())
