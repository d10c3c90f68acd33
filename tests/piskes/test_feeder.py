"""A key server keeps a real engine's PiskesState supplied, itself or through `passgate piskes supply`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from passgate.bundle import CONFIGS
from passgate.dataplane.controlsocket import ControlSocket
from passgate.piskes.delegation import Supply
from passgate.piskes.feeder import Feeder
from passgate.wire.piskes.hierarchy import DNS
from support.engines import engine_or_skip
from support.keyservers import Clock, KeyServers, eventually
from support.namespaces import in_new_namespace, shell
from support.workbench import connect, running

DAY = 86400
STATE = "require(passgate); piskes :: PiskesState(AS 64502);"


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("passgate.control.piskes.service.SHORTEST_REST_SECONDS", 0.1)
    monkeypatch.setattr("passgate.control.piskes.service.REST_FACTOR", 0)
    with KeyServers(tmp_path, Clock()) as made:
        made.a = made.certify(64501, "127.0.0.0/16", "2001:db8::/32")
        made.b = made.certify(64502, "127.2.0.0/16")
        yield made


def count(control, handler):
    return int(control.read(f"piskes.{handler}"))


def has_today(control, now, ahead=0):
    begin = int(now // DAY + ahead) * DAY
    return f"{DNS} {begin} {begin + DAY}" in control.read("piskes.epochs").splitlines()


def test_an_engine_gets_secrets_keys_and_origins_and_again_after_a_restart(world, engine, monkeypatch):
    monkeypatch.setattr("passgate.piskes.feeder.REFRESH_SECONDS", 0)
    world.start(world.a, prefetch=[])
    server = world.start(world.b, engine=[{"socket": "control", "protocols": ["dns"]}])
    eventually(lambda: "control" in (world.status(server).engines[0].error or ""))
    with running(engine, STATE) as (_, control):
        eventually(lambda: count(control, "key_count"))
        assert count(control, "route_count") == 3
        assert all(has_today(control, world.clock(), ahead) for ahead in (-1, 0, 1))
        assert {line.split()[0] for line in control.read("piskes.epochs").splitlines()} == {str(DNS)}
        world.clock.now += 3 * DAY
        eventually(lambda: has_today(control, world.clock(), 1))
        assert not has_today(control, world.clock(), -4)
    Path("control").unlink()
    eventually(lambda: not world.status(server).engines[0].supplied)
    with running(engine, STATE) as (_, control):
        eventually(lambda: count(control, "key_count") and count(control, "route_count") == 3)
        (world.repository / "AS64501.pem").unlink()
        eventually(lambda: count(control, "route_count") == 1)
        assert world.status(server).engines[0].error is None


def test_a_routers_routes_are_left_alone_and_another_ases_engine_gets_nothing(world, engine):
    server = world.idle(world.b)
    text = """require(passgate); passport :: PassportState(AS 64502, PREFIXES "127.2.0.0/16");
        piskes :: PiskesState(ROUTER passport); other :: PiskesState(AS 7);"""
    with running(engine, text) as (_, control):
        feeders = {}
        for element in "piskes", "other", "absent":
            supply = Supply(lambda request, _: server.desk.supply(request), [DNS])
            feeders[element] = feeder = Feeder(supply, Path("control"), element)
            feeder.step()
            feeder.close()
        assert feeders["piskes"].error is None and has_today(control, world.clock())
        assert count(control, "route_count") == 1
        assert feeders["other"].error == "other is set up for AS 7, not for AS 64502"
        assert "absent" in feeders["absent"].error
        assert not control.read("other.epochs").strip()


def test_a_key_that_the_engine_wants_is_fetched(world, monkeypatch):
    world.start(world.a, prefetch=[])
    with running(engine_or_skip("builtin"), STATE) as (_, control):
        server = world.start(world.b, prefetch=[], engine=[{"socket": "control", "protocols": ["generic"]}])
        eventually(lambda: count(control, "route_count"))
        assert count(control, "key_count") == 0
        # As if packets had lacked these: only the first is this engine's to have.
        wishes, read = ["10000 64501\n65053 64501\n0 7\n"], ControlSocket.read
        monkeypatch.setattr(
            ControlSocket,
            "read",
            lambda self, name: wishes.pop() if name == "piskes.wanted" and wishes else read(self, name),
        )
        eventually(lambda: count(control, "key_count"))
        assert server.own.counters["fetch_on_demand"] == 1


def test_the_supply_command_waits_for_the_server(world):
    b = world.b
    words = f"piskes supply control --protocol dns --key-server {b.servers[0]} --source 127.2.0.53 --trust"
    command = [Path(sys.executable).with_name("passgate"), *words.split(), b.trust]
    with (
        running(engine_or_skip("builtin"), STATE) as (_, control),
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            assert "Connection refused" in process.stderr.readline()
            world.start(b, prefetch=[], delegate=[{"address": "127.2.0.53", "protocols": ["dns"]}])
            eventually(lambda: has_today(control, world.clock()))
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
        assert has_today(control, world.clock())


@pytest.mark.lab
@pytest.mark.parametrize(
    ("config", "devices"),
    [
        ("dns-guard.click", {"WIRE": "eth0", "LINUX": "pg0"}),
        ("piskes-middlebox.click", {"OUTSIDE": "eth0", "INSIDE": "pg0"}),
    ],
)
def test_a_wire_that_linux_takes_packets_from_is_warned_of_and_supplied(
    world, engine, caplog, config, devices
):
    server = world.idle(world.b)
    words = engine.command(CONFIGS / config, {"AS": "64502", "SOCKET": "control"} | devices)

    def warnings():
        caplog.clear()
        feeder = Feeder(
            Supply(lambda request, _: server.desk.supply(request), [DNS]), Path("control"), "piskes"
        )
        feeder.step()
        assert feeder.supplied
        feeder.close()
        return caplog.messages

    def check():
        shell("""sysctl -q net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0
            ip link add eth0 up type veth peer name pg0; ip link set pg0 up""")
        with subprocess.Popen(words, env=os.environ | engine.environment(CONFIGS / config)) as process:
            try:
                connect().close()
                [warning] = warnings()
                in_new_namespace(lambda: elsewhere.extend(warnings()))
                shell(warning.partition("run: ")[2])
                assert "eth0/rp_filter=1" in warning and warnings() == elsewhere == []
            finally:
                process.kill()

    elsewhere = []
    in_new_namespace(check)
