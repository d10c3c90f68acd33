"""Floods from BGP and from clients, against which the controller's memory has a bound."""

import asyncio
import socket
import tracemalloc
import weakref
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import pytest

from control.feed import END_OF_RIB, US, Tables, announcement, attribute, private, segment, withdrawal
from control.mesh import config
from control.test_probes import Probing
from control.test_programmer import UP, Rig
from control.test_server import STATUS
from passgate.control import keyring, probes, programmer, routes, server, speaker, update
from passgate.control.reservations import courier
from passgate.control.state import Identity
from passgate.control.status import read_status
from passgate.dataplane.click import ClickDataPlane
from passgate.dataplane.engines import find_engine
from passgate.dataplane.interface import Changes
from passgate.errors import UserError
from support.workbench import running


def upgraded(asn, prefix="10.7.0.0/16"):
    return announcement(prefix, [asn], attribute(asn))


def test_a_full_table_takes_changes_and_no_new_prefix(monkeypatch):
    monkeypatch.setattr(routes, "MAX_ROUTES", 3)
    tables = Tables().session(*(upgraded(n, f"10.{n}.0.0/16") for n in (2, 3, 4)))
    tables.feed(announcement("10.2.0.0/16", [9, 2]))
    assert tables.table() == {"route 10.2.0.0/16 9 2", "route 10.3.0.0/16 3"}
    assert (tables.counters["routes_too_many"], tables.keys.numbers()) == (1, [2, 3])


def test_long_paths_fill_the_table_too_and_free_it_again(monkeypatch):
    monkeypatch.setattr(routes, "MAX_HOPS", 5)
    tables = Tables().session(announcement("10.2.0.0/16", [7, 8, 9, 2]), announcement("10.3.0.0/16", [3]))
    tables.feed(announcement("10.3.0.0/16", [9, 3]), announcement("10.2.0.0/16", [9, 2]))
    tables.feed(announcement("10.4.0.0/16", [8, 9, 4]))
    assert tables.table() == {"route 10.2.0.0/16 9 2", "route 10.4.0.0/16 8 9 4"}
    assert tables.counters["routes_too_many"] == 1


@pytest.mark.parametrize("limit", ["MAX_LINGERING", "MAX_LINGERING_HOPS"])
def test_only_so_many_withdrawn_routes_linger(monkeypatch, limit):
    monkeypatch.setattr(routes, limit, 1)
    tables = Tables().session(upgraded(2, "10.2.0.0/16"), upgraded(3, "10.3.0.0/16"))
    tables.table()
    assert tables.feed(withdrawal("10.2.0.0/16"), withdrawal("10.3.0.0/16")).table() == {
        "route 10.2.0.0/16 2"
    }


def test_a_route_that_keeps_changing_its_origin_displaces_no_carried_key(monkeypatch):
    monkeypatch.setattr(keyring, "MAX_PEERS", 3)
    tables = Tables().session(upgraded(2, "10.2.0.0/16"), *map(upgraded, range(100, 200)))
    tables.feed(upgraded(3, "10.3.0.0/16"), upgraded(4, "10.4.0.0/16"))
    assert (tables.keys.numbers(), tables.counters["attribute_too_many"]) == ([2, 199, 3], 1)
    assert "route 10.4.0.0/16 4" in tables.table()


def test_probes_for_keys_that_come_and_go_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(probes, "_SLACK", 10)
    probing = Probing(announcement("10.7.0.0/16", [7], attribute(7, endpoint="10.7.0.1")))
    for asn in range(100, 1000):
        probing.prober.start([7, asn], probing.now)
    assert len(probing.prober._queue) <= 12
    assert probing.run(1)[0][2] == "10.7.0.1"


def test_a_courier_keeps_no_retired_value_and_a_bounded_number_of_keys(monkeypatch):
    monkeypatch.setattr(courier, "MAX_PAIRS", 5)
    tables = Tables().session(*(upgraded(n, f"10.{n}.0.0/16") for n in range(2, 12)))
    ours = courier.Courier(tables.keys, None, None, tables.counters)
    stamps, retired = set(), []
    for serial in range(2, 12):
        tables.keys.change_identity(Identity(US, serial, 0, 0, private(100 + serial)))
        retired.append(weakref.ref(tables.keys.identity.new))
        stamps.add(ours._pair(2, 0, 0).stamp)
        tables.feed(announcement("10.2.0.0/16", [2], attribute(2, value=serial + 1, serial=serial)))
        stamps.add(ours._pair(2, 0, 0).stamp)
    assert (len(stamps), len(ours._pairs)) == (20, 1)
    assert not any(value() for value in retired[:-1])
    assert all(ours._pair(asn, 0, 0) for asn in range(2, 12))
    assert len(ours._pairs) == 5


def test_changes_do_not_pile_up_while_the_data_plane_is_away(monkeypatch):
    monkeypatch.setattr(programmer, "POLL_SECONDS", 0)
    rig = Rig()
    rig.step(UP, END_OF_RIB)
    rig.plane.failing = "check"
    rig.step()
    rig.step(upgraded(7), announcement("10.8.0.0/16", [8]), withdrawal("10.8.0.0/16"))
    assert not rig.tables.routes.has_changes and not rig.tables.keys.has_changes
    rig.plane.failing = None
    assert rig.step() == [(True, ["10.1.0.0/16", "10.7.0.0/16"], [(7, False)])]


def test_long_paths_that_come_and_go_are_not_kept(monkeypatch):
    monkeypatch.setattr(update._PATHS, "_limit", 10_000)
    tables = Tables().session()
    tracemalloc.start()
    try:
        for first in range(1000, 1500):
            tables.feed(announcement("10.7.0.0/16", range(first, first + 255)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 500_000  # a tenth of what all the paths take


def test_the_engine_takes_the_longest_paths_that_an_update_can_hold(tmp_path, monkeypatch):
    """One route that it refused would hold up every later commit."""
    monkeypatch.chdir(tmp_path)
    blocks = [range(2**32 - 255 * n, 2**32 - 255 * n + 250) for n in range(1, 5)]
    paths = [b"".join(segment(kind, *block) for block in blocks) for kind in (1, 2)]
    paths += [segment(1, 2**32 - 1) * 670, segment(2, 7, US, 8, US), segment(1, 7) + segment(2, US)]
    tables = Tables().session(*(announcement(f"11.{n}.0.0/16", path) for n, path in enumerate(paths)))
    text = f"require(passgate); passport :: PassportState(AS {US});"
    with running(find_engine("builtin"), text) as (_, control):
        plane = ClickDataPlane(tmp_path / "control")
        plane.connect()
        plane.apply(Changes(0, replace=True, routes=tables.routes.take_all()))
        plane.close()
        assert int(control.read("passport.route_count")) == 1 + len(paths)


def test_status_clients_have_a_limit(monkeypatch):
    monkeypatch.setattr(server, "MAX_CLIENTS", 2)
    monkeypatch.setattr(server, "REQUEST_SECONDS", 600)

    async def handle(_):
        return STATUS

    def clients(path):
        with ExitStack() as stack:
            for _ in range(2):
                stack.enter_context(silent := socket.socket(socket.AF_UNIX)).connect(path)
            with pytest.raises(UserError, match="its limit of 2 clients"):
                read_status(path)
            silent.sendall(b"nonsense\n")
            assert b"unknown request" in silent.makefile("rb").read()
            assert read_status(path) == STATUS

    async def serve(path):
        async with await asyncio.start_unix_server(server.StatusServer(handle).answer, path):
            await asyncio.to_thread(clients, path)

    with TemporaryDirectory() as directory:
        asyncio.run(serve(f"{directory}/status.sock"))


@pytest.mark.parametrize(("size", "left"), [(100, 100), (speaker.MAX_LOG_BYTES + 1, 0)])
def test_exabgps_log_has_a_limit(tmp_path, size, left):
    async def look_once():
        task = asyncio.create_task(talker._keep_log_short())
        await asyncio.sleep(0)
        task.cancel()

    talker = speaker.Speaker(config(1).model_copy(update={"run_directory": tmp_path}))
    talker.log_file.write_bytes(bytes(size))
    asyncio.run(look_once())
    assert talker.log_file.stat().st_size == left
