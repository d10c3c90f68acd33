"""A running engine changes its mode between two packets, and spares missing stamps in a lapse."""

from collections import Counter
from pathlib import Path

import pytest

from passgate.dataplane.click import ClickDataPlane
from passgate.dataplane.counters import PeerCounts
from passgate.dataplane.interface import MAX_LEASE_SECONDS, Changes, DataPlaneError
from support.engines import ENGINES, engine_or_skip
from support.waiting import wait_until
from support.workbench import read_capture, running, write_capture
from vectors.packets import at_destination, edit, udp
from vectors.world import DESTINATION, LAST, SOURCE, Router

GOOD = at_destination(udp(4))
SPOOFED, MARKED = udp(4), udp(4, tos=4)
ROUND = [GOOD, edit(GOOD, "shim", 15), SPOOFED]
ROUNDS = 6
ROUTER = Router(DESTINATION)

CONFIG = f"""
require(passgate);
passport :: PassportState(AS {DESTINATION});
verify :: PassportVerify(passport, NEIGHBOR {LAST}) -> Discard;
verify[1] -> ToDump(unverified.pcap, UNBUFFERED true);
""" + "".join(f"round{n} :: FromDump(round.pcap, ACTIVE false) -> verify;\n" for n in range(ROUNDS))


class Rig:
    def __init__(self, control):
        self.control, self.rounds = control, 0
        self.plane = ClickDataPlane(Path("control"))
        self.plane.connect()
        self.program()

    def program(self):
        self.plane.apply(Changes(0, replace=True, routes=ROUTER.routes(), peers=ROUTER.peers()))

    def play(self):
        """Plays one more round, and returns its unstamped packet as it came out, if it did."""
        before = self.unverified()
        self.control.write(f"round{self.rounds}.active", "true")
        self.rounds += 1
        wait_until(lambda: int(self.control.read("verify.count")) == self.rounds * len(ROUND))
        return [frame for frame in self.unverified()[len(before) :] if len(frame) == len(SPOOFED)]

    @staticmethod
    def unverified():
        return read_capture("unverified.pcap") if Path("unverified.pcap").stat().st_size else []


@pytest.fixture(params=ENGINES)
def rig(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_capture("round.pcap", ROUND)
    with running(engine_or_skip(request.param), CONFIG) as (_, control):
        rig = Rig(control)
        yield rig
        rig.plane.close()


def test_modes_are_switched_live_and_counted(rig):
    assert rig.plane.mode_state() == ("enforce", "none")
    assert rig.play() == []
    for mode, expected in (("monitor", [SPOOFED]), ("demote", [MARKED]), ("enforce", [])):
        rig.plane.set_mode(mode)
        rig.program()
        assert (rig.plane.mode_state().effective, rig.play()) == (mode, expected)

    step = rig.plane.counters().steps["verify"]
    assert step.verdicts == {"verified": 4, "demoted": 4, "dropped": 4}
    assert step.reasons == {"destination_ok": 4, "bad_destination_mac": 4, "unstamped": 4}
    assert step.spared == rig.plane.counters().spared == {"bad_destination_mac": 2, "unstamped": 2}
    rig.control.write("verify.reset")
    assert (rig.control.read("verify.spared"), rig.plane.counters().steps["verify"].tally) == ("", Counter())


def test_a_missing_stamp_is_spared_while_the_lease_has_lapsed(rig):
    rig.plane.set_lease(MAX_LEASE_SECONDS)
    assert (rig.plane.mode_state(), rig.play()) == (("enforce", "held"), [])

    rig.plane.set_lease(0.01)
    wait_until(lambda: rig.plane.mode_state() == ("enforce", "lapsed"))
    assert (rig.plane.mode_state().effective, rig.play()) == ("lapsed", [MARKED])
    rig.plane.set_mode("monitor")
    assert (rig.plane.mode_state().effective, rig.play()) == ("monitor", [SPOOFED])
    rig.plane.set_mode("enforce")
    assert rig.play() == [MARKED]

    rig.plane.set_lease(600)
    assert rig.play() == []
    rig.plane.set_lease(0.01)
    wait_until(lambda: rig.plane.mode_state().lease == "lapsed")
    rig.plane.set_lease(None)
    assert (rig.plane.mode_state(), rig.play()) == (("enforce", "none"), [])


def test_an_ases_counts_last_until_it_is_forgotten(rig):
    assert rig.plane.peer_counts() == {}
    rig.play()
    rig.program()
    rig.plane.apply(Changes(0, peers=ROUTER.peers()))
    rig.play()
    assert rig.plane.peer_counts() == {SOURCE: PeerCounts(verified=2, bad_mac=2, unstamped=2)}
    rig.plane.apply(Changes(0, forgotten=[SOURCE]))
    rig.program()
    assert rig.plane.peer_counts() == {}


def test_a_bad_mode_or_lease_changes_nothing(rig):
    rig.plane.set_mode("monitor")
    with pytest.raises(DataPlaneError, match="off"):
        rig.plane.set_mode("off")
    for seconds in (0, -1, 2 * MAX_LEASE_SECONDS):
        with pytest.raises(DataPlaneError, match="lease"):
            rig.plane.set_lease(seconds)
    assert rig.plane.mode_state() == ("monitor", "none")
    with pytest.raises(DataPlaneError, match="other"):
        ClickDataPlane(Path("control"), "other").mode_state()
