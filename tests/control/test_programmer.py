import asyncio

import pytest

from control.feed import END_OF_RIB, Tables, announcement, attribute
from control.mesh import DECLARED, config
from passgate.control import programmer
from passgate.control.reservations.service import Reservations
from passgate.control.speaker import SessionDown, SessionUp
from passgate.dataplane.click import chunks
from passgate.dataplane.interface import DataPlaneError
from passgate.dataplane.reservations import Usage

UP = SessionUp(frozenset([4]))
P, Q = announcement("10.8.0.0/16", [8], attribute(8)), announcement("10.9.0.0/16", [9])


class Recorder:
    """A data plane that lists its commits, as (replace, prefixes, peers)."""

    def __init__(self):
        self.commits, self.confirmed, self.failing = [], set(), None
        self.reserved = {}

    def connect(self):
        self.maybe_fail("connect")

    def check(self):
        self.maybe_fail("check")

    def apply(self, changes):
        self.maybe_fail("apply")
        self.reserved |= {it.name: Usage() for it in changes.reservations}
        prefixes = sorted(str(route.prefix) for route in changes.routes)
        self.commits.append((changes.replace, prefixes, [(it.asn, it.confirmed) for it in changes.peers]))

    def confirmed_peers(self):
        return self.confirmed

    def usage(self):
        return dict(self.reserved)

    def close(self):
        pass

    def maybe_fail(self, call):
        if call == self.failing:
            raise DataPlaneError(call)


class Rig:
    def __init__(self, declared=()):
        self.tables, self.plane, self.probed = Tables(), Recorder(), []
        tables = self.tables
        reservations = Reservations(config(1, 1, declared), tables.keys, tables.routes, None, tables.counters)
        self.programmer = programmer.Programmer(
            self.plane,
            self.tables.rib,
            reservations,
            lambda asns, _: self.probed.extend(asns),
            self.tables.counters,
        )

    def step(self, *events):
        self.tables.feed(*events)
        self.plane.commits = []
        asyncio.run(self.programmer.step())
        return self.plane.commits


@pytest.fixture
def rig(monkeypatch):
    monkeypatch.setattr(programmer, "POLL_SECONDS", 0)
    monkeypatch.setattr(programmer, "LISTING_SECONDS_PER_PEER", 0)
    monkeypatch.setattr(programmer, "USAGE_SECONDS_PER_RESERVATION", 0)
    return Rig()


def test_nothing_is_written_before_end_of_rib_and_then_only_changes(rig):
    assert rig.step(UP, P) == []
    assert (rig.programmer.up_to_date, rig.probed) == (False, [])
    assert rig.step(END_OF_RIB) == [(True, ["10.1.0.0/16", "10.8.0.0/16"], [(8, False)])]
    assert (rig.programmer.up_to_date, rig.probed) == (True, [8])
    assert rig.step(Q) == [(False, ["10.9.0.0/16"], [])]
    assert rig.step(SessionDown("lost")) == rig.step(UP) == rig.step(P, Q, END_OF_RIB) == []


@pytest.mark.parametrize("failing", ["check", "apply"])
def test_after_a_failure_everything_is_replaced_and_peers_stay_confirmed(rig, failing):
    rig.plane.confirmed = {8, 77}
    rig.step(UP, P, END_OF_RIB)
    assert rig.probed == [8, 8]  # once when learnt, once when confirmed
    rig.plane.confirmed, rig.plane.failing = set(), failing
    assert rig.step(Q) == []
    assert (rig.programmer.up_to_date, rig.programmer.status().error) == (False, failing)
    rig.plane.failing = None
    assert rig.step(SessionDown("lost")) == [
        (True, ["10.1.0.0/16", "10.8.0.0/16", "10.9.0.0/16"], [(8, True)])
    ]
    assert rig.programmer.status().error is None


@pytest.mark.usefixtures("rig")
def test_reservations_that_vanish_are_put_back():
    rig = Rig([DECLARED | {"open": True}])
    rig.step(UP, END_OF_RIB)
    assert (len(rig.plane.reserved), rig.step()) == (1, [])
    rig.plane.reserved.clear()
    rig.step()
    assert "changed the reservations" in rig.programmer.status().error
    rig.step()
    assert len(rig.plane.reserved) == 1


def test_chunks_hold_whole_lines_and_fit_a_write():
    lines = [f"route 10.{n % 256}.{n // 256}.0/24 {n}\n" for n in range(10_000)]
    parts = list(chunks(lines))
    assert "".join(parts) == "".join(lines)
    assert all(part.endswith("\n") and len(part) < 2**16 for part in parts)
