"""The bmv2 data plane, on a stand-in for the switch that holds entries to the committed P4Info."""

import re
import sys
from pathlib import Path
from unittest.mock import Mock, call

import pytest
from finsy import P4Schema, P4TableEntry

from control.test_programmer import Recorder
from passgate.control.config import load_config
from passgate.control.switch import switch_dataplane
from passgate.dataplane import bmv2
from passgate.dataplane.interface import Changes, DataPlaneError, ModeState, NoModesError
from passgate.dataplane.p4.program import P4INFO
from passgate.dataplane.tables import Peer, Prefix, Route
from passgate.errors import UserError
from passgate.wire.keys import Key

SCHEMA = P4Schema(P4INFO)
MODELESS = Path(__file__).with_name("data") / "modeless.p4info.txtpb"
EXAMPLE = (Path(__file__).parents[2] / "configs/controller.toml").read_text()
KEY = Key(bytes(range(16)))
ROUTE = Route(Prefix.parse("10.8.0.0/16"), (8,))
PEER = Peer(8, verify={(0, 0): KEY})


class Switch:
    def __init__(self):
        self.rows, self.installs, self.good_macs = {}, 0, set()

    def check(self):
        pass

    close = check

    def is_installed(self):
        return self.installs > 0

    def install(self):
        self.rows, self.installs = {}, self.installs + 1

    def put(self, entries):
        self.rows |= self.keyed(entries)

    def remove(self, entries):
        for key in self.keyed(entries):
            self.rows.pop(key, None)

    def replace(self, entries, tables=()):
        others = {key: row for key, row in self.rows.items() if tables and key[0] not in tables}
        self.rows = others | self.keyed(entries)

    def entries(self, table):
        return [P4TableEntry.decode(row, SCHEMA) for key, row in self.rows.items() if key[0] == table]

    def confirmed_peers(self):
        return self.good_macs

    def data(self, table):
        (row,) = self.entries(table)
        return row.action.args

    @staticmethod
    def keyed(entries):
        return {(row.table_id, str(row.match)): row.encode(SCHEMA) for row in entries}


@pytest.fixture
def switch(monkeypatch):
    stand_in = Switch()
    monkeypatch.setattr(bmv2, "Client", lambda *_: stand_in)
    monkeypatch.setattr(bmv2, "check_closed_to_others", lambda _: None)
    return stand_in


@pytest.fixture
def start(tmp_path, switch):
    """Starts a controller's data plane on the switch tables of configs/controller.toml, edited."""

    def start(old="", new="", p4info=P4INFO):
        before, after = EXAMPLE.split("[bgp]")
        text = re.sub(r"^#   ", "", before, flags=re.M).replace('# kind = "click"', 'kind = "bmv2"') + "[bgp]"
        (tmp_path / "c.toml").write_text((text + after).replace(old, new))
        (tmp_path / "passgate.json").touch()
        (tmp_path / P4INFO.name).write_text(p4info.read_text())
        plane = switch_dataplane(64500, load_config(tmp_path / "c.toml").dataplane.switch)
        plane.connect()
        return plane

    return start


def whole(*peers):
    return Changes(0, replace=True, routes=iter([ROUTE]), peers=peers)


def test_an_empty_switch_gets_its_port_roles_last(start, switch):
    plane = start()
    assert switch.installs == 0
    plane.apply(whole(PEER))
    assert list(switch.rows)[-1][0] == "ports"
    outer, inner = (row.action.args for row in switch.entries("ports"))
    assert {
        "role": 1,
        "neighbor": 64501,
        "asn": 64500,
        "output": 1,
        "exempts_control": 1,
    }.items() <= outer.items()
    assert (inner["role"], inner["output"]) == (0, 0)
    assert switch.data("source_routes") == {"origin": 8}
    assert switch.data("keys")["round_keys"] % 2**128 == int.from_bytes(KEY.raw)


def test_a_new_controller_changes_nothing(start, switch):
    plane = start()
    plane.apply(whole(PEER))
    switch.good_macs = {8, 9}
    assert plane.confirmed_peers() == {8}
    before, switch.good_macs = dict(switch.rows), set()
    plane = start()
    plane.apply(whole(PEER))
    assert (switch.rows, switch.installs, plane.confirmed_peers()) == (before, 1, {8})


def test_other_filter_settings_get_empty_registers_and_a_new_secret(start, switch):
    start().apply(whole())
    before = switch.data("replay_settings")
    start("hashes = 11", "hashes = 12").apply(whole())
    after = switch.data("replay_settings")
    assert after["round_keys"] != before["round_keys"]
    assert after["fence_ends"] > 0
    assert switch.installs == 2


def test_an_as_stays_confirmed_until_it_is_forgotten(start, switch):
    plane = start()
    plane.apply(whole(Peer(8, verify=PEER.verify, confirmed=True)))
    first = switch.data("source_peers")
    plane.apply(Changes(0, peers=[Peer(8, verify={(1, 0): KEY})]))
    assert (switch.data("source_peers"), first["confirmed"]) == (first, 1)
    assert [row.match["source_parity"] for row in switch.entries("keys")] == [1]

    plane.apply(Changes(0, forgotten=[8], withdrawn=[ROUTE.prefix]))
    assert {table for table, _ in switch.rows} == {
        *("ports", "link_addresses", "link_subnets", "own_sources", "replay_settings")
    }
    plane.apply(Changes(0, peers=[PEER]))
    assert plane.confirmed_peers() == set()
    assert switch.data("source_peers")["generation"] != first["generation"]


def test_the_mode_and_lease_reach_an_empty_switch_and_outlast_a_controller(start, switch):
    plane = start()
    plane.set_mode("monitor")
    plane.set_lease(60)
    assert switch.rows == {}
    plane.apply(whole())
    lease = switch.data("lease")
    assert (switch.data("mode"), lease["duration"]) == ({"mode": 2}, 60 * 10**9)

    plane = start("hashes = 11", "hashes = 12")
    plane.set_mode("demote")
    assert switch.data("mode") == {"mode": 1}
    plane.apply(whole())
    assert (switch.installs, switch.data("mode"), switch.data("lease")) == (2, {"mode": 1}, lease)

    plane.set_lease(60)
    assert switch.data("lease")["renewed_at"] > lease["renewed_at"]
    plane.set_lease(None)
    assert switch.entries("lease") == []


def test_a_pipeline_from_before_modes_is_programmed_and_read(start, switch, monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "SCHEMA", P4Schema(MODELESS))
    plane = start(p4info=MODELESS)
    for _ in range(2):
        plane.set_mode("enforce")
        plane.set_lease(None)
        plane.apply(whole(PEER))
    assert switch.data("keys")["round_keys"] % 2**128 == int.from_bytes(KEY.raw)
    plane.apply(Changes(0, forgotten=[8]))
    assert switch.entries("keys") == []
    for wish in (lambda: plane.set_mode("monitor"), lambda: plane.set_lease(60)):
        with pytest.raises(NoModesError, match=r"passgate\.json is older"):
            wish()

    def every_cell_is_one(entities):
        cells = [it for it in entities if it.HasField("counter_entry")]
        for cell in cells:
            cell.counter_entry.data.packet_count = 1
        return cells

    monkeypatch.setattr(plane, "_read", every_cell_is_one)
    assert (plane.mode_state(), plane.peer_counts()) == (("enforce", "none"), {})
    assert plane.step(0).tally["dropped", "unstamped"] == plane.step(0).tally["verified", "transit_ok"] == 1


def test_in_series_the_verifier_keeps_no_lease_that_the_stamper_cannot_have():
    verifier = Mock()
    with pytest.raises(NoModesError, match="Recorder has no modes"):
        bmv2.SeriesDataPlane(verifier, Recorder()).set_lease(60)
    assert verifier.mock_calls[-1] == call.set_lease(None)


def test_in_series_the_verifier_never_spares_while_the_stamper_enforces():
    both = Mock()
    series = bmv2.SeriesDataPlane(both.verifier, both.stamper)
    series.set_mode("monitor")
    series.set_mode("enforce")
    series.set_lease(60)
    assert both.mock_calls == [
        *(call.stamper.set_mode("monitor"), call.verifier.set_mode("monitor")),
        *(call.verifier.set_mode("enforce"), call.stamper.set_mode("enforce")),
        *(call.verifier.set_lease(60), call.stamper.set_lease(60)),
    ]


def test_in_series_a_restarted_stamper_has_lost_the_lease():
    both = Mock()
    both.verifier.mode_state.return_value = ModeState("enforce", "lapsed")
    both.stamper.mode_state.side_effect = [ModeState("enforce", "lapsed"), ModeState("enforce", "none")]
    series = bmv2.SeriesDataPlane(both.verifier, both.stamper)
    assert [series.mode_state().lease for _ in range(2)] == ["lapsed", "none"]


def test_emptied_tables_are_noticed(start, switch):
    plane = start()
    plane.apply(whole())
    plane.check()
    switch.install()
    with pytest.raises(DataPlaneError, match="changed the tables"):
        plane.check()


def test_in_series_both_get_the_routes_and_the_verifier_goes_first():
    verifier, stamper = Recorder(), Recorder()
    series = bmv2.SeriesDataPlane(verifier, stamper)
    series.apply(whole(PEER))
    verifier.failing, verifier.confirmed = "apply", {8}
    with pytest.raises(DataPlaneError):
        series.apply(whole())
    assert verifier.commits == stamper.commits == [(True, ["10.8.0.0/16"], [(8, False)])]
    assert series.confirmed_peers() == {8}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('kind = "bmv2"', 'kind = "click"', 'dataplane.switch: needs kind = "bmv2"'),
        ("output = 1", "output = 0", r"port\[0\].output: port 0 is used twice"),
        ("window = 11", "window = 2", "needs WINDOW"),
        ("passgate.json", "other.json", "there is no .*other.json"),
    ],
)
def test_mistakes(start, old, new, message):
    with pytest.raises(UserError, match=message):
        start(old, new)
