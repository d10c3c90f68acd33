"""Finding the tools, the cache, and the switch as a process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from p4.mirror import PORT, entries_of
from passgate.dataplane.interface import DataPlaneError
from passgate.dataplane.p4.client import Client
from passgate.dataplane.p4.program import MAIN, P4INFO
from passgate.dataplane.p4.switch import private_switch, switch_command, wait_for_socket
from passgate.dataplane.p4.tools import Pipeline, compiled, find_bmv2
from passgate.errors import UserError
from support.waiting import wait_until
from support.workbench import read_capture, write_capture
from vectors.corpus import setups
from vectors.packets import stamped, udp

UNCOMPILED = Pipeline(MAIN, P4INFO)  # enough for a client that never installs it


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_without_p4c_one_line_says_where_to_get_it():
    environment = {**os.environ, "PATH": "", "PASSGATE_P4C": ""}
    command = [sys.executable, "-m", "passgate.dataplane.p4"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert "PASSGATE_P4C" in line
    assert "https://github.com/p4lang/p4c" in line


def test_a_variable_that_names_no_program_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setenv("PASSGATE_BMV2", str(tmp_path))
    with pytest.raises(UserError, match=r"PASSGATE_BMV2 is .* not a program"):
        find_bmv2()


def test_a_switch_that_dies_at_once_gives_its_last_words(monkeypatch, tmp_path):
    monkeypatch.setenv("PASSGATE_BMV2", script(tmp_path / "bmv2", "echo 'no libpi.so' >&2; exit 1"))
    with pytest.raises(UserError, match=r"^bmv2 failed: no libpi\.so$"), private_switch(UNCOMPILED):
        pass


def test_the_switch_listens_only_on_a_unix_socket(monkeypatch, tmp_path):
    monkeypatch.setenv("PASSGATE_BMV2", script(tmp_path / "bmv2", "exit"))
    command = switch_command(Path("/run/p4"), {1: "eth0"})
    assert command[command.index("--grpc-server-addr") + 1] == "unix:/run/p4"
    with pytest.raises(UserError, match="at most 107 bytes"):
        switch_command(Path("/" + "x" * 107))


def test_a_client_without_a_switch(tmp_path):
    with pytest.raises(DataPlaneError, match="not running"):
        Client(tmp_path / "absent", UNCOMPILED)


@pytest.mark.upstream
def test_the_committed_p4info_is_current(pipeline):
    assert pipeline.p4info.read_text() == P4INFO.read_text(), "run `make p4`"


@pytest.mark.upstream
@pytest.mark.usefixtures("pipeline")
def test_the_cache_follows_the_sources_and_keeps_no_warning(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    main = Path(shutil.copy(Path(__file__).parents[2] / "bench/nothing.p4", tmp_path))
    first = compiled(main)
    made_at = first.json.stat().st_mtime_ns
    assert compiled(main).json.stat().st_mtime_ns == made_at

    main.write_text(main.read_text().replace("egress_spec = 1", "egress_spec = 1000"))
    with pytest.raises(UserError, match=r"^[^\n]*cannot compile nothing\.p4: [^\n]*1000[^\n]*$"):
        compiled(main)


@pytest.mark.upstream
def test_real_ports(pipeline, tmp_path):
    """Frames that are no trials leave by their ports, and dropped ones by none."""
    good, unstamped, legacy = stamped(udp(4)), udp(4), udp(4, 2)
    write_capture(tmp_path / "frames", [good, unstamped, legacy])
    capture = (tmp_path / "frames").read_bytes()
    for port in (0, 1):
        write_capture(tmp_path / f"{port}_in.pcap", [])
    os.mkfifo(tmp_path / f"{PORT}_in.pcap")
    with os.fdopen(os.open(tmp_path / f"{PORT}_in.pcap", os.O_RDWR), "wb", buffering=0) as pipe:
        pipe.write(capture[:24])
        with private_switch(pipeline, {port: f"{tmp_path}/{port}" for port in (0, 1, PORT)}) as client:
            assert client.is_installed()
            client.put(entries_of(setups.IN_TRANSIT, aside=1))
            pipe.write(capture[24:])
            pipe.close()
            wait_until(lambda: all((tmp_path / f"{port}_out.pcap").stat().st_size > 24 for port in (0, 1)))
            assert client.reasons(PORT) == {"transit_ok": 1, "unstamped": 1, "legacy_source": 1}
    assert read_capture(tmp_path / "0_out.pcap") == [setups.IN_TRANSIT.model()(good).emitted[0][1]]
    assert read_capture(tmp_path / "1_out.pcap") == [legacy]


@pytest.mark.upstream
def test_a_client_notices_that_its_switch_is_another(pipeline):
    with TemporaryDirectory() as scratch:
        control = Path(scratch, "p4runtime")
        for _ in range(2):
            with subprocess.Popen(switch_command(control), stdout=subprocess.DEVNULL) as process:
                try:
                    wait_for_socket(control, process)
                    with Client(control, pipeline) as client:
                        assert not client.is_installed()
                        client.install()
                        client.check()
                        process.kill()
                        with pytest.raises(DataPlaneError, match="not running"):
                            wait_until(client.check)
                finally:
                    process.kill()


@pytest.mark.upstream
@pytest.mark.lab
def test_a_build_with_thrift_gets_a_network_of_its_own(pipeline, monkeypatch, tmp_path):
    wrapper = f"""[ "$1" = --help ] && echo --thrift-port && exit
        readlink /proc/self/ns/net > {tmp_path}/network
        exec {find_bmv2()} "$@" """
    monkeypatch.setenv("PASSGATE_BMV2", script(tmp_path / "bmv2", wrapper))
    with private_switch(pipeline) as client:
        assert client.is_installed()
    network = (tmp_path / "network").read_text().strip()
    assert network.startswith("net:")
    assert network != str(Path("/proc/self/ns/net").readlink())
