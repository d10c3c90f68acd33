"""`passgate router`, as a user runs it."""

import json
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from passgate.dataplane import foreground, stop_signals
from passgate.dataplane.engines import find_engine
from passgate.dataplane.foreground import run_in_foreground
from passgate.dataplane.stop_signals import Stopper
from passgate.errors import UserError
from support.waiting import is_alive, wait_until
from support.workbench import connect, write_capture, write_config

ROUTER = [Path(sys.executable).with_name("passgate"), "router"]
COUNT = "FromDump($IN, STOP true) -> total :: Counter -> Discard;"


def router(*words):
    return subprocess.run([*ROUTER, *words], capture_output=True, text=True, timeout=60)


def test_runs_a_config_and_reports_handlers(engine):
    write_capture("in.pcap", [b"ab", b"cde"])
    words = [write_config(COUNT), "IN=in.pcap", "--engine", engine.name, "--read", "total.count"]
    assert router(*words).stdout == f"engine: {engine.name} {engine.version()}\ntotal.count: 2\n"
    assert json.loads(router(*words, "--read", "total.byte_count", "--json").stdout) == {
        "engine": engine.name,
        "version": engine.version(),
        "handlers": {"total.count": "2", "total.byte_count": "5"},
    }


def test_threads_are_for_the_engines_that_have_them(engine):
    write_capture("in.pcap", [b"ab"])
    config = write_config(f"source :: {COUNT} StaticThreadSched(source 1);")
    done = router(
        config, "IN=in.pcap", "--engine", engine.name, "--threads", "2", "--read", "source.home_thread"
    )
    if engine.name == "builtin":
        assert done.returncode == 2
        assert "has one thread" in done.stderr
    else:
        assert done.stdout.splitlines()[1:] == ["source.home_thread: 1"]


def test_check_moves_no_packet():
    write_capture("in.pcap", [b"ab"])
    done = router(
        write_config(COUNT), "IN=in.pcap", "--engine", "builtin", "--check", "--read", "total.count"
    )
    assert done.stdout.splitlines()[1:] == ["total.count: 0", "test.click: ok"]


def test_a_mistake_gets_one_line(engine):
    done = router(write_config("\nIdle -> q :: Queue(x) -> Discard"), "--engine", engine.name)
    assert done.returncode == 2
    assert done.stderr.startswith("passgate: test.click:2: q :: Queue: CAPACITY: ")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["absent.click"], "absent.click: no such file"),
        (["."], ".: is a directory"),
        (["test.click", "IN"], "'IN' is not NAME=VALUE"),
        (["test.click", "IN=a", "IN=b"], "IN is given twice"),
        (["test.click", "$IN=a"], "'$IN' is not a variable name: use letters, digits and underscores"),
    ],
)
def test_a_bad_command_line_gets_one_line(words, line):
    write_config(COUNT)
    done = router(*words, "--engine", "builtin")
    assert (done.returncode, done.stderr) == (2, f"passgate: {line}\n")


def test_a_signal_that_comes_while_the_engine_is_started_stops_it(monkeypatch):
    engine, start = find_engine("builtin"), subprocess.Popen.__init__
    config = Path(write_config("Idle -> total :: Counter -> Discard; ControlSocket(UNIX, control);"))

    def start_slowly(*arguments, **options):
        start(*arguments, **options)
        with connect():
            signal.raise_signal(signal.SIGHUP)

    monkeypatch.setattr(subprocess.Popen, "__init__", start_slowly)
    before = signal.signal(signal.SIGHUP, lambda *_: pytest.fail("the signal was not taken for the engine"))
    try:
        assert run_in_foreground(engine, engine.command(config, {}, ["total.count"]), config, True) == "0\n"
    finally:
        signal.signal(signal.SIGHUP, before)


def test_a_signal_that_does_not_interrupt_the_wait_for_the_engine_still_stops_it(monkeypatch):
    engine, wait = find_engine("builtin"), select.select
    config = Path(write_config("Idle -> total :: Counter -> Discard; ControlSocket(UNIX, control);"))
    waiting = threading.Event()

    def signal_elsewhere():
        # One that another thread takes is like one that comes just before the system call.
        assert waiting.wait(20)
        with connect():
            signal.raise_signal(signal.SIGTERM)
        try:
            wait_until(lambda: not Path("control").exists())
        finally:
            if Path("control").exists():
                signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)

    monkeypatch.setattr(select, "select", lambda *arguments: waiting.set() or wait(*arguments))
    with ThreadPoolExecutor(1) as pool:
        signalled = pool.submit(signal_elsewhere)
        assert run_in_foreground(engine, engine.command(config, {}, ["total.count"]), config, True) == "0\n"
    signalled.result()


def test_a_signal_while_the_config_loads_is_not_called_a_crash():
    os.mkfifo("routes")
    config = write_config("require(passgate); PassportState(1, ROUTES routes);")
    words = [*ROUTER, config, "--engine", "builtin", "--check"]

    def open_once_read():
        with suppress(OSError):
            return os.open("routes", os.O_WRONLY | os.O_NONBLOCK)

    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        with os.fdopen(wait_until(open_once_read), "w"):  # the engine now waits for its routes
            process.terminate()
            process.wait(timeout=60)
        stdout, stderr = process.communicate()
    assert (process.returncode, stderr) == (
        2,
        "passgate: test.click: stopped before the engine had loaded it\n",
    )
    assert ": ok" not in stdout


def test_a_second_signal_to_a_stuck_engine_is_not_called_a_crash(monkeypatch):
    monkeypatch.setattr(stop_signals, "_TOGETHER_SECONDS", -1)
    engine, start = find_engine("builtin"), Stopper.forward_to
    config = Path(write_config("ControlSocket(UNIX, control);"))

    def signal_twice(stopper, process):
        start(stopper, process)
        with connect():
            process.send_signal(signal.SIGSTOP)
        stopper.take_signal()
        stopper.take_signal()

    monkeypatch.setattr(Stopper, "forward_to", signal_twice)
    with pytest.raises(UserError, match=r"^test\.click: a second signal killed the engine before it had"):
        run_in_foreground(engine, engine.command(config), config, False)


def test_a_signal_between_two_starts_prevents_the_second(monkeypatch):
    engine, remove = find_engine("builtin"), foreground.remove_if_stale
    config = Path(write_config("ControlSocket(UNIX, control);"))
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("control")
    monkeypatch.setattr(
        foreground, "remove_if_stale", lambda it: signal.raise_signal(signal.SIGHUP) or remove(it)
    )
    before = signal.signal(signal.SIGHUP, lambda *_: pytest.fail("the signal was not taken for the engine"))
    try:
        with pytest.raises(UserError, match="stopped before the engine had loaded it"):
            run_in_foreground(engine, engine.command(config), config, False)
    finally:
        signal.signal(signal.SIGHUP, before)
    assert not Path("control").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_signal_leaves_no_process(engine, stop):
    config = write_config("Idle -> total :: Counter -> Discard; ControlSocket(UNIX, control);")
    words = [config, "--engine", engine.name, "--read", "total.count"]
    with subprocess.Popen([*ROUTER, *words], stdout=subprocess.PIPE, text=True) as process:
        try:
            with (
                connect() as control,
                socket.fromfd(control.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as raw,
            ):
                (pid,) = struct.unpack("i8x", raw.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            assert is_alive(pid)
            process.send_signal(stop)
            stdout, _ = process.communicate(timeout=20)
        finally:
            process.kill()
    wait_until(lambda: not is_alive(pid))
    assert not Path("control").exists()
    if stop != signal.SIGKILL:
        assert (process.returncode, stdout.splitlines()[-1]) == (0, "total.count: 0")
