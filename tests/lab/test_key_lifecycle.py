"""Every change in the life of a key, under steady traffic and with enforcement on."""

import json
import re
import tomllib
from contextlib import contextmanager, suppress

import pytest

from lab.helpers import PATIENCE, delivered, eventually, passgate, ping
from lab.steady import losing_nothing
from passgate.control import status as client
from passgate.control.config import load_config
from passgate.dataplane.controlsocket import ControlSocket
from passgate.errors import UserError
from passgate.lab.launch import running_lab
from passgate.lab.readiness import wait_until_ready
from passgate.lab.topology import Topology

pytestmark = pytest.mark.lab

# A - R1 = R2 = R3 - B. R3 generates AS 64502's keys, and R2, which stamps and verifies, follows.
#     C - R4 = R2, where R4 has yet to advertise a key. X - R5 = R2, where R5 is legacy.
NETWORK = """
version = 1
engine = "builtin"
link = [
  { ends = ["R1", "R2"], provider = "R2" },
  { ends = ["R4", "R2"], provider = "R2" },
  { ends = ["R5", "R2"], provider = "R2" },
]
as = [
  { number = 64501, routers = ["R1"], hosts = { A = "R1" }, upgraded = true, replay = true },
  { number = 64502, routers = ["R3", "R2"], hosts = { B = "R3" }, upgraded = true, replay = true },
  { number = 64504, routers = ["R4"], hosts = { C = "R4" }, upgraded = true, advertise = false },
  { number = 64505, routers = ["R5"], hosts = { X = "R5" } },
]
"""
BOTH_WAYS = ("A", "B"), ("B", "A")
PROBES = {"no_key", "transit_ok"}  # to and from R4


@pytest.fixture(scope="module")
def lab():
    with running_lab(Topology.model_validate(tomllib.loads(NETWORK))) as lab:
        for router in ("R1", "R3"):
            lab.stop_service(router, "controller")
            configure(lab, router, hold_down_seconds=3, min_rotation_seconds=1)
            lab.start_service(router, "controller")
        wait_until_ready(lab, PATIENCE)
        yield lab


def config(lab, router):
    return lab.directory.file(router, "controller.toml")


def socket(lab, router):
    return load_config(config(lab, router)).status_socket


def configure(lab, router, table="keys", **settings):
    text = config(lab, router).read_text()
    for key, value in settings.items():
        text, found = re.subn(rf"^{key} = .*", f"{key} = {value}", text, flags=re.M)
        if not found:
            text = text.replace(f"[{table}]\n", f"[{table}]\n{key} = {value}\n")
    config(lab, router).write_text(text)


def status_when(lab, router, condition):
    def satisfied():
        with suppress(client.NoControllerError):
            status = lab.controller_status(router)
            return status if condition(status) else None

    return eventually(satisfied)


def restart(lab, router, table="keys", **settings):
    lab.stop_service(router, "controller")
    configure(lab, router, table, **settings)
    lab.start_service(router, "controller")
    return status_when(lab, router, lambda it: it.ready)


def peer(status, asn):
    return next((it for it in status.peers if it.asn == asn), None)


def finished(lab, router, fingerprint, *others):
    """Waits until the value is the router's only one, there and at the other routers."""
    ours = status_when(
        lab,
        router,
        lambda it: (it.identity.fingerprint, it.rekey.phase) == (fingerprint, "steady") and it.ready,
    ).identity

    def knows(status):
        key = peer(status, ours.asn) or status.identity
        return (key.fingerprint, key.old_fingerprint) == (fingerprint, None) and status.ready

    for other in others:
        status_when(lab, other, knows)


@contextmanager
def all_verified(lab):
    with (
        lab.counting("R2", "to_R1/verify") as at_r2,
        lab.counting("R1", "to_R2/verify") as at_r1,
        losing_nothing(lab, *BOTH_WAYS) as sent,
    ):
        yield
    for reasons, count in zip((at_r2, at_r1), sent, strict=True):
        assert reasons["destination_ok"] >= count
        assert set(reasons) <= {"destination_ok", *PROBES}


def mode(lab, *words):
    done = passgate("mode", words[0], config(lab, "R2"), *words[1:])
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in words else done.stdout


def test_both_sides_rekey_at_once_and_a_second_rekey_is_refused(lab):
    with all_verified(lab):
        # R2 is a follower, and asks its generator.
        begun = {router: client.rotate_key(socket(lab, router)) for router in ("R1", "R2")}
        for router in ("R1", "R2", "R3"):
            with pytest.raises(UserError, match="the last re-key"):
                client.rotate_key(socket(lab, router))
        finished(lab, "R1", begun["R1"].identity.fingerprint, "R2", "R3")
        finished(lab, "R3", begun["R2"].identity.fingerprint, "R1", "R2")
    assert all(it.stamp_parity != it.identity.parity for it in begun.values())
    assert delivered(lab, "X", "B", source="A") == 0


def test_killed_controllers_stop_a_rekey_and_no_packet(lab):
    before = lab.controller_status("R3").identity.fingerprint
    with all_verified(lab):
        lab.stop_service("R2", "controller")
        status_when(lab, "R1", lambda it: peer(it, 64502).held)
        refused = passgate("keys", "rotate", config(lab, "R3"))
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
        assert f"{lab.address('R2')} is not connected" in refused.stderr

        lab.start_service("R2", "controller")
        status_when(lab, "R3", lambda it: not it.rekey.followers[0].problem)
        new = client.rotate_key(socket(lab, "R3")).identity.fingerprint
        status_when(lab, "R1", lambda it: peer(it, 64502).fingerprint == new)
        for router in ("R3", "R2", "R1"):
            lab.stop_service(router, "controller")
        for router in ("R3", "R2", "R1"):
            lab.start_service(router, "controller")
        finished(lab, "R3", new, "R1", "R2")
    assert new != before


def test_a_periodic_rekey_needs_no_command(lab):
    first = lab.controller_status("R1")
    with all_verified(lab):
        # The value is a little older than the period, so its successor has some time to live.
        restart(lab, "R1", rotate_seconds=max(first.rekey.age_seconds, 8))
        new = status_when(lab, "R1", lambda it: it.identity.serial > first.identity.serial).identity
        status_when(lab, "R1", lambda it: it.stamp_parity == new.parity or it.identity.serial > new.serial)
        last = restart(lab, "R1", rotate_seconds=0).identity
        finished(lab, "R1", last.fingerprint, "R2")
    assert new.old_fingerprint == first.identity.fingerprint


def test_one_side_alone_holds_the_key_and_then_the_other_adopts_passport(lab):
    assert peer(lab.controller_status("R4"), 64502) and not peer(lab.controller_status("R2"), 64504)
    with losing_nothing(lab, ("C", "B"), ("B", "C")):
        with lab.counting("R2", "to_R4/verify") as stamped, lab.counting("R4", "to_R2/verify") as plain:
            assert delivered(lab, "X", "B", source="C") == 20
        assert stamped["no_key"] and plain["unconfirmed"]

        restart(lab, "R4", advertise="true")
        status_when(lab, "R2", lambda it: (key := peer(it, 64504)) and key.confirmed)
        status_when(lab, "R4", lambda it: peer(it, 64502).confirmed)
        assert delivered(lab, "X", "B", source="C") == 0


def test_modes_switch_live_and_the_report_says_what_was_spared(lab):
    assert mode(lab, "show", "--json")["chosen"] is None
    with losing_nothing(lab, *BOTH_WAYS):
        assert delivered(lab, "X", "B", source="A", count=7) == 0
        assert mode(lab, "set", "monitor", "--json")["effective"] == "monitor"
        assert delivered(lab, "X", "B", source="A") == 20
        assert client.set_mode(socket(lab, "R2"), "demote").effective == "demote"
        assert delivered(lab, "X", "B", source="A", count=5) == 5
        assert client.set_mode(socket(lab, "R2"), "enforce").effective == "enforce"
        assert delivered(lab, "X", "B", source="A", count=3) == 0

    report = mode(lab, "report", "--json")
    assert (report["reasons"], report["ports"]) == ({"unstamped": 25}, {"to_R5": {"unstamped": 25}})
    assert report["sources"] == [{"asn": 64501, "bad_mac": 0, "unstamped": 25, "replayed": 0}]
    assert re.search(
        r"dropped: 25\n.*to_R5 +25  unstamped\n.*64501 +25", mode(lab, "report", "--reset"), re.S
    )
    after = client.read_report(socket(lab, "R2"))
    assert (after.packets, after.sources) == (0, [])


def test_a_restarted_engine_gets_its_tables_and_its_mode_back(lab):
    client.set_mode(socket(lab, "R2"), "monitor")
    replacements = restart(lab, "R2").counters["replacements"]
    lab.stop_service("R2", "engine")
    assert client.read_mode(socket(lab, "R2")).mode is None
    lab.start_service("R2", "engine")
    status_when(lab, "R2", lambda it: it.counters["replacements"] > replacements)
    assert lab.read_handler("R2", "passport.mode").strip() == "monitor"

    client.set_mode(socket(lab, "R2"), "enforce")
    wait_until_ready(lab, PATIENCE)
    eventually(lambda: ping(lab, "A", lab.address("B"), 3) == 3)
    with all_verified(lab):
        assert delivered(lab, "X", "B", source="A") == 0


def test_a_router_without_its_controller_spares_missing_stamps_when_the_lease_lapses(lab):
    restart(lab, "R2", "dataplane", lease_seconds=1)
    eventually(lambda: client.set_mode(socket(lab, "R2"), "enforce").lease == "held")
    lab.stop_service("R2", "controller")
    eventually(lambda: lab.read_handler("R2", "passport.lease").strip() == "lapsed")
    assert delivered(lab, "X", "B", source="A") == 20

    configure(lab, "R2", lease_seconds=1800, hold_down_seconds=600)
    lab.start_service("R2", "controller")
    status_when(lab, "R2", lambda it: it.ready)
    assert eventually(lambda: client.read_mode(socket(lab, "R2")).resumes_in_seconds) > 500
    assert "enforce, but sparing unstamped and bad_destination_mac" in mode(lab, "show")
    assert client.set_mode(socket(lab, "R2"), "enforce").effective == "enforce"
    assert delivered(lab, "X", "B", source="A") == 0


def test_keys_show_points_out_a_peer_with_a_wrong_key(lab):
    assert lab.controller_status("R2").failing == []
    with ControlSocket(lab.directory.file("R1", "engine.sock")) as engine:
        engine.write("passport.keys", f"peer 64502 stamp0={'1' * 32} stamp1={'1' * 32}\n")
        engine.write("passport.commit")

    def noticed():
        ping(lab, "A", lab.address("B"), 1, "-W", "0.2")
        return [it for it in lab.controller_status("R2").failing if it.none_verify]

    assert [it.asn for it in eventually(noticed)] == [64501]
    shown = passgate("keys", "show", config(lab, "R2")).stdout
    assert re.search(r"^64501 +[0-9a-f]{16} +[01] +\d+ +\d+ (s|min) +confirmed, FAILING", shown, re.M)
    assert "None verifies now" in shown
