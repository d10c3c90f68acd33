"""The mode, the lease and the counts, against a data plane that is only a record, under a made-up clock."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from control.feed import US
from passgate.control import enforcement, watch
from passgate.control.config import ControllerConfig
from passgate.dataplane.counters import Counters, PeerCounts, Step
from passgate.dataplane.interface import ModeState
from passgate.errors import UserError

LEASE, HOLD_DOWN = 100, 50


class Plane:
    def __init__(self):
        self.now = 0
        self.restart()

    def restart(self):
        self.mode, self.lapses_at, self.counts, self.spared = "enforce", None, {}, 0

    def set_mode(self, mode):
        self.mode = mode

    def set_lease(self, seconds):
        self.lapses_at = seconds and self.now + seconds

    def mode_state(self):
        lease = "none" if self.lapses_at is None else "held" if self.now < self.lapses_at else "lapsed"
        return ModeState(self.mode, lease)

    def peer_counts(self):
        return dict(self.counts)

    def counters(self):
        return Counters(
            {"wan/verify": Step("PassportVerify", Counter({("demoted", "unstamped"): self.spared}))}
        )


@pytest.fixture
def plane(monkeypatch):
    plane = Plane()
    for module in (enforcement, watch):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: plane.now))
    return plane


@pytest.fixture
def start(tmp_path, plane):
    def controller(**settings):
        config = ControllerConfig(
            version=1,
            asn=US,
            state_directory=tmp_path / "state",
            run_directory="run",
            dataplane={"socket": "engine.sock", "lease_seconds": LEASE} | settings,
            keys={"hold_down_seconds": HOLD_DOWN},
        )
        made = enforcement.Enforcement(config)
        asyncio.run(made.connected(plane))
        made.in_touch = True
        return made

    return controller


def effective_at(controller, plane, *moments):
    found = []
    for plane.now in moments:
        asyncio.run(controller.step(plane))
        found.append(plane.mode_state().effective)
    return found


def test_the_engines_own_mode_stays_until_one_is_chosen_and_then_that_does(start, plane):
    plane.mode = "demote"
    controller = start()
    assert effective_at(controller, plane, 0) == ["demote"]
    controller.choose("monitor")
    assert effective_at(controller, plane, 0) == ["monitor"]
    plane.restart()
    start(mode="demote")
    assert plane.mode == "monitor"


def test_a_choice_that_cannot_be_saved_changes_nothing(start, plane, tmp_path):
    controller = start(mode="demote")
    (tmp_path / "state").mkdir(mode=0o700)
    (tmp_path / "state/mode.new").mkdir()
    with pytest.raises(UserError, match="cannot write"):
        controller.choose("monitor")
    assert effective_at(controller, plane, 0) == ["demote"]


def test_the_lease_lapses_without_bgp_and_returns_a_hold_down_after_it(start, plane):
    controller = start()
    assert effective_at(controller, plane, 0, 90, 180) == ["enforce"] * 3
    controller.in_touch = False
    assert effective_at(controller, plane, 279, 280) == ["enforce", "lapsed"]
    plane.restart()
    asyncio.run(controller.connected(plane))
    controller.in_touch = True
    assert effective_at(controller, plane, 300, 340, 350) == ["lapsed", "lapsed", "enforce"]


def test_a_controller_that_only_restarts_earns_no_time(start, plane):
    start()
    plane.now = LEASE - 1
    start()
    assert plane.lapses_at == LEASE


def test_a_lapse_under_an_earlier_controller_outlasts_a_restart_of_the_engine(start, plane):
    start()
    plane.now = LEASE
    controller = start()
    plane.restart()
    asyncio.run(controller.connected(plane))
    assert effective_at(controller, plane, LEASE + 1, LEASE + 1 + HOLD_DOWN) == ["lapsed", "enforce"]


def test_enforce_is_pending_until_a_lapsed_lease_is_held_again(start, plane):
    """`mode set` answers as soon as nothing is pending."""
    controller, renew, pending = start(), plane.set_lease, []
    assert effective_at(controller, plane, LEASE) == ["lapsed"]
    plane.set_lease = lambda seconds: (pending.append(controller.pending), renew(seconds))
    controller.choose("enforce")
    assert effective_at(controller, plane, LEASE) == ["enforce"]
    assert (pending, controller.pending) == ([True], False)


def test_without_a_lease_the_engine_enforces_for_ever(start, plane):
    start()
    controller = start(lease_seconds=0)
    controller.in_touch = False
    assert effective_at(controller, plane, 10**6) == ["enforce"]


def looks(watcher, plane, *news):
    """Adds each (verified, bad_mac, unstamped) to AS 7's counts in turn. Returns who is failing then."""
    for new in news:
        plane.now += 1
        plane.counts[7] = PeerCounts(*map(sum, zip(plane.counts.get(7, PeerCounts()), new, strict=False)))
        asyncio.run(watcher.look())
    return [(it.asn, it.bad_mac, it.verified, it.none_verify) for it in watcher.failing()]


GOOD, BAD, MIXED, IDLE = (5, 0, 0), (0, 2, 0), (5, 2, 0), (0, 0, 0)


@pytest.mark.parametrize(
    ("news", "failing"),
    [
        ([IDLE] * 5, []),
        ([(0, 1000, 0), IDLE, IDLE], []),
        ([BAD, IDLE, BAD, BAD], [(7, 6, 0, True)]),
        ([MIXED] * 3, [(7, 6, 15, False)]),
        ([BAD] * 3 + [GOOD], [(7, 6, 5, False)]),
        ([BAD] * 3 + [GOOD] * 3, []),
        ([(0, 0, 9)] * 5, []),
    ],
)
def test_only_stamps_that_keep_failing_are_pointed_out(plane, news, failing):
    watcher = watch.Watch(plane)
    assert looks(watcher, plane, (10**6, 10**6, 0), *news) == failing
    plane.now += watch.RECENT_SECONDS
    assert watcher.failing() == looks(watcher, plane, BAD) == []


def test_the_report_leaves_out_what_was_really_dropped_and_starts_again_with_the_engine(start, plane):
    watcher, mode = watch.Watch(plane), start().status(None)

    def report(reset=False):
        found = asyncio.run(watcher.report(mode, reset))
        return found.ports, [(it.asn, it.unstamped) for it in found.sources]

    looks(watcher, plane, (0, 0, 100))
    plane.mode, plane.spared = "monitor", 8
    looks(watcher, plane, IDLE, (0, 0, 8))
    assert report(reset=True) == ({"wan": {"unstamped": 8}}, [(7, 8)])
    assert report() == ({}, [])
    plane.restart()
    plane.mode, plane.spared = "monitor", 3
    looks(watcher, plane, (0, 0, 3))
    assert report() == ({"wan": {"unstamped": 3}}, [(7, 3)])


def test_the_report_counts_no_replay_as_spared_in_a_lapse(start, plane):
    watcher, mode = watch.Watch(plane), start().status(None)
    plane.now = LEASE
    looks(watcher, plane, (0, 0, 0, 5))
    assert asyncio.run(watcher.report(mode, False)).sources == []
    looks(watcher, plane, (0, 2, 3, 5))
    (source,) = asyncio.run(watcher.report(mode, False)).sources
    assert (source.bad_mac, source.unstamped, source.replayed) == (2, 3, 0)
