"""No handler of the elements for hosts shows a key, and a restart does not let recorded packets in."""

import contextlib
import re
import time
from ipaddress import ip_address

import pytest

from elements.handlers import read_everything
from passgate.wire.piskes.hierarchy import HOSTS
from piskes.hosts import world as w
from piskes.hosts.scene import Scene
from support.engines import ENGINES, engine_or_skip
from support.waiting import wait_until
from support.workbench import running, write_capture

BOX = "piskes, HOSTS 10.1.0.0/16, PEERS 10.1.0.0/16"
ELEMENTS = {
    "screen": "PiskesIcmpScreen(10.1.0.2)",
    "sign": "PiskesIcmpSign(piskes, LOCAL 10.1.0.1)",
    "check": "PiskesIcmpCheck(piskes)",
    "stamp": f"PiskesHostStamp({BOX})",
    "verify": f"PiskesHostVerify({BOX}, RATE 100)",
}

pytestmark = pytest.mark.parametrize("name", ENGINES)


@contextlib.contextmanager
def playing(name, directory, monkeypatch, frames, elements):
    """On the system's clock. `frames` makes them once the keys of the present are in force."""
    now = int(time.time())
    monkeypatch.setattr(w, "INDEXES", range(now // w.EPOCH - 1, now // w.EPOCH + 2))
    monkeypatch.chdir(directory)
    write_capture("in.pcap", [w.frame(it) for it in frames])
    state = Scene("", w.A, {}).state(directory).replace(", CLOCK packets", "")
    chain = " -> ".join(f"{label} :: {text}" for label, text in elements.items())
    config = f"{state}source :: FromDump(in.pcap, ACTIVE false) -> {chain} -> Discard;"
    with running(engine_or_skip(name), config) as (_, control):
        control.write("source.active", "true")
        wait_until(lambda: int(control.read("verify.count")) == len(frames))
        yield control


def test_no_handler_shows_a_secret(name, tmp_path, monkeypatch, capfd):
    error = w.error("10.1.0.1", "10.1.0.5", w.udp("10.1.0.5", "10.2.0.5"))
    with playing(name, tmp_path, monkeypatch, [error], ELEMENTS) as control:
        values = read_everything(control, ELEMENTS)

    # The keys were in use, and the search reached every element.
    assert values["check.reasons"].split() == ["icmp_verified", "1"]
    assert values["verify.reasons"].split() == ["host_verified", "1"]
    assert float(values["verify.load"]) > 0
    assert {handler.split(".")[0] for handler in values} >= set(ELEMENTS)
    ends = ip_address("10.1.0.5"), ip_address("10.1.0.1")
    derived = w.first_level(w.A, w.A, HOSTS, time.time()).host_host(HOSTS, *ends).raw.hex()
    text = "".join([*values.values(), *capfd.readouterr()]).lower()
    for key in [*re.findall(r"[0-9a-f]{32}", (tmp_path / "keys").read_text()), derived]:
        assert key[:8] not in text


def test_what_was_recorded_before_a_restart_is_stale(name, tmp_path, monkeypatch):
    packet, now = w.udp("10.1.0.6", "10.1.0.5"), int(time.time() * 1000)
    frames = [w.carrier(packet, at=now - 1), w.carrier(packet, at=now + 100_000)]
    verify = {"verify": f"PiskesHostVerify({BOX}, WINDOW 200s, RATE 100)"}
    with playing(name, tmp_path, monkeypatch, frames, verify) as control:
        assert sorted(control.read("verify.reasons").splitlines()) == ["host_stale 1", "host_verified 1"]
