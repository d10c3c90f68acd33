"""Re-keying under traffic, and a router whose verifier is bmv2."""

import json
import time
import tomllib

import pytest

from lab.helpers import PATIENCE, delivered, eventually, passgate, ping, transfer
from lab.steady import losing_nothing
from passgate.control.config import load_config
from passgate.dataplane.p4.client import Client
from passgate.dataplane.p4.tools import Pipeline
from passgate.errors import UserError
from passgate.lab import switch
from passgate.lab.launch import running_lab
from passgate.lab.readiness import wait_until_ready
from passgate.lab.topology import Topology

pytestmark = pytest.mark.lab
on_bmv2 = pytest.mark.upstream

# A - R1 - R2 - B, and the legacy R3 - X as another customer of R2.
NETWORK = """
version = 1
engine = "builtin"
ipv6 = true
link = [{ ends = ["R1", "R2"], provider = "R2" }, { ends = ["R3", "R2"], provider = "R2" }]
as = [
  { number = 64501, routers = ["R1"], hosts = { A = "R1" }, upgraded = true, replay = true },
  { number = 64502, routers = ["R2"], hosts = { B = "R2" }, upgraded = true, replay = true, engine = "?" },
  { number = 64503, routers = ["R3"], hosts = { X = "R3" } },
]
"""
TABLES = ("ports", "keys", "source_peers", "source_routes", "own_sources", "replay_settings")


def lab_with(engine):
    return running_lab(Topology.model_validate(tomllib.loads(NETWORK.replace("?", engine))))


@pytest.fixture(scope="module")
def builtin():
    with lab_with("builtin") as lab:
        yield lab


@pytest.fixture(scope="module")
def bmv2():
    try:
        switch.choose_engine("bmv2")
    except UserError as error:
        pytest.skip(str(error))
    with lab_with("bmv2") as lab:
        yield lab


def rotate(lab, router):
    return passgate("keys", "rotate", lab.directory.file(router, "controller.toml"), "--json")


def tables(lab):
    """Takes the switch from its controller, so stop that first."""
    directory = lab.directory.path / "R2"
    pipeline = Pipeline(directory / switch.PIPELINE, directory / switch.P4INFO)
    with Client(directory / switch.SOCKET, pipeline) as client:
        return {name: sorted(client.entries(name), key=lambda row: str(row.match)) for name in TABLES}


def tables_across_a_restart_of_the_controller(lab):
    lab.stop_service("R2", "controller")
    found = tables(lab)
    lab.start_service("R2", "controller")
    wait_until_ready(lab, PATIENCE)
    return found


@pytest.mark.parametrize(
    ("engine", "router"),
    [("builtin", "R1"), pytest.param("bmv2", "R1", marks=on_bmv2), pytest.param("bmv2", "R2", marks=on_bmv2)],
)
def test_a_rekey_under_traffic_loses_no_packet(request, engine, router):
    lab = request.getfixturevalue(engine)
    before = lab.controller_status(router).identity
    with (
        lab.counting("R2", "to_R1/verify") as at_r2,
        lab.counting("R1", "to_R2/verify") as at_r1,
        losing_nothing(lab, ("A", "B"), ("B", "A")) as sent,
    ):
        begun = json.loads(rotate(lab, router).stdout)
        assert (begun["identity"]["old_fingerprint"], begun["stamp_parity"]) == (
            before.fingerprint,
            before.parity,
        )

        eventually(lambda: (it := lab.controller_status(router)).stamp_parity != before.parity and it.ready)

    assert min(sent) > 400
    for reasons, count in zip((at_r2, at_r1), sent, strict=True):
        assert reasons["destination_ok"] >= count
        assert set(reasons) == {"destination_ok"}
    (peer,) = lab.controller_status({"R1": "R2", "R2": "R1"}[router]).peers
    assert peer.fingerprint == begun["identity"]["fingerprint"] != before.fingerprint


def test_the_hold_down_waits_while_the_data_plane_is_down():
    with lab_with("builtin") as lab:
        before = lab.controller_status("R1").stamp_parity
        hold_down = load_config(lab.directory.file("R1", "controller.toml")).keys.hold_down_seconds
        assert rotate(lab, "R1").returncode == 0
        lab.stop_service("R1", "engine")
        time.sleep(hold_down + 2)
        assert lab.controller_status("R1").stamp_parity == before

        lab.start_service("R1", "engine")
        eventually(lambda: lab.controller_status("R1").stamp_parity != before)
        eventually(lambda: ping(lab, "A", lab.address("B"), 1))


def test_a_refused_rekey_is_one_line(builtin):
    assert rotate(builtin, "R2").returncode == 0
    again = rotate(builtin, "R2")
    assert (again.returncode, again.stderr.count("\n")) == (2, 1)
    assert "the last re-key" in again.stderr


@on_bmv2
@pytest.mark.parametrize("family", [4, 6])
def test_the_switch_verifies_stamps_and_drops_a_spoof(bmv2, family):
    with bmv2.counting("R2", "to_R1/verify") as stamped, bmv2.counting("R2", "to_R3/verify") as other:
        assert transfer(bmv2, "A", "B", 50_000, family)
        assert delivered(bmv2, "X", "B", "X", family=family) == 20
        assert delivered(bmv2, "X", "B", "A", family=family) == 0
    assert set(stamped) == {"destination_ok"}
    assert other["unstamped"] == 20


@on_bmv2
def test_the_switch_follows_the_mode_and_reports_what_it_spared(bmv2):
    config = bmv2.directory.file("R2", "controller.toml")
    assert passgate("mode", "set", config, "monitor").returncode == 0
    arrived = delivered(bmv2, "X", "B", "A")
    assert passgate("mode", "set", config, "enforce").returncode == 0
    assert (arrived, delivered(bmv2, "X", "B", "A")) == (20, 0)
    report = json.loads(passgate("mode", "report", config, "--json").stdout)
    assert list(report["ports"].values()) == [{"unstamped": 20}]
    assert [(it["asn"], it["unstamped"]) for it in report["sources"]] == [(64501, 20)]


@on_bmv2
def test_status_shows_the_counters_of_the_switch(bmv2):
    assert ping(bmv2, "A", bmv2.address("B"), 3) == 3
    node = json.loads(passgate("lab", "status", "--name", bmv2.name, "--json").stdout)["nodes"]["R2"]
    assert (node["engine"], node["services"]["switch"]) == ("bmv2", True)
    assert node["verdicts"]["verified"] == node["reasons"]["destination_ok"] >= 3


@on_bmv2
def test_a_restarted_controller_leaves_the_tables_whole(bmv2):
    first = tables_across_a_restart_of_the_controller(bmv2)
    unchanged = first == tables_across_a_restart_of_the_controller(bmv2)  # they hold keys: never print them
    assert unchanged
    assert all(first.values())
    assert ping(bmv2, "A", bmv2.address("B"), 5) == 5


@on_bmv2
def test_a_killed_switch_passes_nothing_and_then_gets_its_tables_back(bmv2):
    before = tables_across_a_restart_of_the_controller(bmv2)
    replacements = bmv2.controller_status("R2").counters["replacements"]
    bmv2.stop_service("R2", "switch")
    assert ping(bmv2, "A", bmv2.address("B"), 2) == 0
    bmv2.start_service("R2", "switch")
    eventually(lambda: bmv2.controller_status("R2").counters["replacements"] > replacements)
    wait_until_ready(bmv2, PATIENCE)
    assert delivered(bmv2, "A", "B", "A") == 20
    assert delivered(bmv2, "X", "B", "A") == 0

    after = tables_across_a_restart_of_the_controller(bmv2)
    for name in TABLES:
        assert [row.match for row in after[name]] == [row.match for row in before[name]]
    fences = [found["replay_settings"][0].action.args["fence"] for found in (before, after)]
    assert fences[0] != fences[1]
