"""What CLLState reads from files, arguments and handlers. What it cannot use, it names and leaves alone."""

import os
import random
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest

from cll.rig import enrol, write_files
from passgate.dataplane.controlsocket import HandlerError
from passgate.wire.lan.certificate import format_line
from support.workbench import running, write_config

HOST = enrol(1)
FILES = {"AUTHORITY": "ca.pub", "CERTIFICATE": "host.cert", "KEY": "host.key", "STATE": "host.state"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, HOST)


def config(**arguments):
    listed = ", ".join(f"{name} {value}" for name, value in (FILES | arguments).items())
    return f"""require(passgate); state :: CLLState({listed});
        Idle -> send :: CLLSend(state) -> Discard; send[1] -> Discard;"""


def refusal(engine, **arguments):
    path = write_config(config(**arguments), "refused.click")
    environment = os.environ | engine.environment(path)
    result = subprocess.run(engine.command(path), env=environment, capture_output=True, text=True, timeout=60)
    assert result.returncode > 0
    assert HOST.key.private_bytes_raw().hex()[:12] not in result.stderr
    return result.stderr


def version_1(records=2, version=1):
    """A state file by the layout in docs/cll-format.md."""
    record = struct.pack("!6s2xQQ4s4xQ", bytes.fromhex("020000000007"), 11, 12, bytes([10, 0, 0, 7]), 2**32)
    return struct.pack("!8sIIQ", b"PGCLLSTA", version, records, 5) + bytes(40) + record


def test_a_stored_state_is_read_and_grows(engine):
    shutil.copy(Path(__file__).parent / "data/host-v1.state", "host.state")
    for peers in (3, 1):
        with running(engine, config(PEERS=peers)) as (_, control):
            assert control.read("state.peers") == "02:00:00:00:00:07 10.0.0.7 none host\n"
        assert Path("host.state").read_bytes() == version_1(records=3) + bytes(40)
        Path("control").unlink()


def test_a_new_state_is_private_and_locked(engine):
    with running(engine, config()):
        assert Path("host.state").stat().st_mode & 0o777 == 0o600
        assert "STATE host.state: another engine is using it" in refusal(engine)


def test_an_unusable_file_is_named_and_left_alone(engine):
    key, certificate = (Path(FILES[it]).read_bytes() for it in ("KEY", "CERTIFICATE"))
    for keyword, content, cause in [
        ("STATE", b"", "it is not a CLL state file"),
        ("STATE", version_1(version=2), "it has version 2"),
        ("STATE", version_1()[:-1], "it is damaged"),
        ("AUTHORITY", key, "it is not a CLL authority"),
        ("CERTIFICATE", key, "it is not a CLL certificate"),
        ("CERTIFICATE", certificate.replace(b" 1 ", b" 2 "), "it has version '2'"),
        ("CERTIFICATE", certificate[:-3], "it is damaged"),
        ("CERTIFICATE", format_line("certificate", enrol().credential).encode(), "it is for another key"),
        ("KEY", key.replace(b" 1 ", b" "), "it is damaged"),
    ]:
        Path("bad").touch(0o600)
        Path("bad").write_bytes(content)
        assert f"{keyword} bad: {cause}" in refusal(engine, **{keyword: "bad"})
        assert Path("bad").read_bytes() == content
    assert "KEY absent: No such file" in refusal(engine, KEY="absent")
    Path("host.key").chmod(0o640)
    assert "KEY host.key: others have access" in refusal(engine)


def test_a_wrong_argument_is_named(engine):
    mac = "02:00:00:00:00:09"
    for arguments, cause in [
        ({"LEGACY": "10.0.0.9"}, "'10.0.0.9' is not ADDRESS=MAC"),
        ({"LEGACY": "10.0.0.9=ff:ff:ff:ff:ff:ff"}, "is not a host's MAC address"),
        ({"LEGACY": f"2001:db8::9={mac}"}, "is not a host's IPv4 address"),
        ({"LEGACY": f"10.0.0.9={mac} 10.0.0.8={mac}"}, "repeats an address"),
        ({"DISABLE": "everything"}, "'everything' is not one of: addresses, dhcp,"),
        ({"MTU": 576}, "'576' is not an MTU (1280 to 65535)"),
    ]:
        assert cause in refusal(engine, **arguments)


def test_no_mutated_certificate_is_installed(engine):
    chance = random.Random(1)
    line = format_line("certificate", HOST.credential)
    with running(engine, config()) as (_, control):
        for _ in range(100):
            at = chance.randrange(len(line) - 1)
            changed = chance.choice([it for it in ("", "0", "f", "x y") if it != line[at]])
            with pytest.raises(HandlerError):
                control.write("state.certificate", line[:at] + changed + line[at + 1 :])
        assert control.read("state.certificate") == line
        assert int(control.read("state.address").split()[1]) > time.time()
        with pytest.raises(HandlerError, match="nowhere"):
            control.write("state.connect", "nowhere")
