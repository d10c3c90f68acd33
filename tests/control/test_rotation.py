import pytest

from control.feed import US, Tables, announcement, attribute, private
from control.test_programmer import END_OF_RIB, UP, Rig
from passgate.control import programmer, state
from passgate.control.config import ControllerConfig
from passgate.control.custody import open_identity
from passgate.control.rotation import JITTER, RETRY_SECONDS, Rotation
from passgate.errors import UserError
from passgate.wire.keys import derive

HOLD_DOWN, INTERVAL, DATE = 10, 100, 1_000_000


class Router:
    """A controller's keys, as it finds them in a state directory."""

    def __init__(self, directory, keys=None, **settings):
        self.directory = directory / "state"
        if not self.directory.exists():
            state.save_identity(self.directory, state.Identity(US, DATE, 0, 0, private(1)))
        self.config = config = ControllerConfig(
            version=1,
            asn=US,
            prefixes=["10.1.0.0/16"],
            endpoints=["10.1.0.1"],
            state_directory=self.directory,
            run_directory="run",
            dataplane={"socket": "engine.sock"},
            keys={"hold_down_seconds": HOLD_DOWN, "min_rotation_seconds": INTERVAL} | (keys or {}),
            **settings,
        )
        self.tables = Tables(self.saved).session(announcement("10.8.0.0/16", [8], attribute(8)))
        self.keys = self.tables.keys
        self.rotation = Rotation(config, self.keys)

    @property
    def saved(self):
        return state.load_or_create_identity(self.directory, US)

    def stamp_parity_at(self, now, advertised=True):
        self.rotation.tick(advertised, now, DATE + now)
        assert self.saved == self.keys.identity
        return self.saved.stamp_parity


def test_the_new_value_is_saved_and_every_peer_gets_keys_for_both(tmp_path):
    router = Router(tmp_path)
    router.keys.take_all()
    router.rotation.begin(DATE)
    saved = router.saved
    assert (saved.serial, saved.parity, saved.stamp_parity, saved.old) == (DATE + 1, 1, 0, private(1))
    [peer], _ = router.keys.take_changes()
    its = [derive(8, private(2), US, ours.public) for ours in (private(1), saved.new)]
    assert peer.verify == {(0, 0): its[0].stamp, (0, 1): its[1].stamp}
    assert peer.stamp == {0: its[0].verify, 1: its[1].verify}


def test_the_hold_down_counts_only_while_the_value_is_advertised(tmp_path):
    router = Router(tmp_path)
    router.rotation.begin(DATE)
    moments = [(0, False), (50, True), (59, False), (60, True), (69, True), (70, True)]
    assert [router.stamp_parity_at(*moment) for moment in moments] == [0, 0, 0, 0, 0, 1]


def test_a_restart_keeps_the_new_value_and_waits_again(tmp_path):
    first = Router(tmp_path)
    first.rotation.begin(DATE)
    first.stamp_parity_at(0)
    second = Router(tmp_path)
    assert [second.stamp_parity_at(now) for now in (500, 509, 510)] == [0, 0, 1]
    assert second.saved.new == first.keys.identity.new


def test_a_second_rekey_must_wait(tmp_path):
    router = Router(tmp_path)
    router.rotation.begin(DATE)
    with pytest.raises(UserError, match="hold-down"):
        router.rotation.begin(DATE + 1000)
    router.stamp_parity_at(0), router.stamp_parity_at(HOLD_DOWN)
    second = router.saved.new
    for each in (router, Router(tmp_path)):
        with pytest.raises(UserError, match="too recent"):
            each.rotation.begin(DATE + INTERVAL)
    router.rotation.begin(DATE + HOLD_DOWN + INTERVAL)
    assert (router.saved.parity, router.saved.stamp_parity, router.saved.old) == (0, 1, second)


@pytest.mark.parametrize(
    "settings", [{"keys": {"shared_identity": True}}, {"fpac": {"siblings": ["10.1.0.2"]}}, {}]
)
def test_a_shared_identity_is_refused(tmp_path, settings):
    router = Router(tmp_path, **settings)
    if not settings:
        router.tables.feed(announcement("10.1.0.0/16", b"", attribute(US, value=1)))
    with pytest.raises(UserError, match="another router of AS 64500 shares"):
        router.rotation.begin(DATE)
    assert router.saved.old is None


def test_nothing_is_used_that_could_not_be_saved(tmp_path):
    router = Router(tmp_path)
    obstacle = router.directory / "identity.new"
    obstacle.mkdir()
    with pytest.raises(UserError, match="cannot write"):
        router.rotation.begin(DATE)
    assert router.keys.identity.old is None
    obstacle.rmdir()
    router.rotation.begin(DATE)
    router.stamp_parity_at(0)
    obstacle.mkdir()
    with pytest.raises(UserError, match="cannot write"):
        router.stamp_parity_at(HOLD_DOWN)
    obstacle.rmdir()
    assert [router.stamp_parity_at(HOLD_DOWN + wait) for wait in (1, RETRY_SECONDS)] == [0, 1]


def test_each_step_is_committed_even_without_peers():
    rig = Rig()
    rig.step(UP, END_OF_RIB)
    for stamp_parity in (0, 1):
        rig.tables.keys.change_identity(state.Identity(US, 2, 1, stamp_parity, private(3), private(1)))
        assert not rig.programmer.has_identity
        assert len(rig.step()) == 1
        assert rig.programmer.has_identity


def test_a_large_rekey_goes_in_several_commits_and_counts_only_after_the_last(monkeypatch):
    monkeypatch.setattr(programmer, "PEERS_PER_SLICE", 1)
    monkeypatch.setattr(programmer, "PEERS_PER_COMMIT", 2)
    rig, commits = Rig(), []
    rig.step(UP, *(announcement(f"10.{n}.0.0/16", [n], attribute(n)) for n in range(2, 7)), END_OF_RIB)
    rig.plane.apply, rig.probed[:] = commits.append, []
    # As at a follower that has missed the hold-down.
    rig.tables.keys.change_identity(state.Identity(US, 2, 1, 1, private(3), private(1)))
    rig.step()
    rig.step(announcement("10.9.0.0/16", [9], attribute(9)))
    assert not rig.programmer.has_identity
    rig.step()
    assert rig.programmer.has_identity
    sent = [(it.parity, [peer.asn for peer in it.peers]) for it in commits]
    assert sent == [(0, [2, 3]), (0, [4, 5, 9]), (1, [6])]
    assert commits[2].peers[0].stamp[1] == derive(6, private(2), US, private(3).public).verify
    assert rig.probed == [9]


@pytest.mark.parametrize("retire", [True, False])
def test_the_old_value_is_retired_when_a_rekey_could_drop_it(tmp_path, retire):
    router = Router(tmp_path, {"retire_old": retire})
    router.rotation.begin(DATE)
    router.stamp_parity_at(0), router.stamp_parity_at(HOLD_DOWN)
    router = Router(tmp_path, {"retire_old": retire})
    router.stamp_parity_at(HOLD_DOWN + INTERVAL - 1)
    router.stamp_parity_at(HOLD_DOWN + INTERVAL, advertised=False)
    assert router.saved.old == private(1)
    router.stamp_parity_at(HOLD_DOWN + INTERVAL)
    assert (router.saved.old is None) == retire
    [peer] = router.keys.take_all()
    assert set(peer.verify) == ({(0, 1)} if retire else {(0, 0), (0, 1)})


def test_a_peer_takes_a_retirement_although_the_serial_stays():
    both, one = attribute(8, 3, 2, 1, old=2), attribute(8, 3, 2, 1)
    tables = Tables().session(announcement("10.8.0.0/16", [8], both))
    [peer] = tables.feed(announcement("10.8.0.0/16", [8], one)).keys.take_all()
    assert set(peer.verify) == {(1, 0)}


def test_a_periodic_rekey_is_a_little_early_whatever_restarts_come_between(tmp_path):
    settings = {"rotate_seconds": 1000}
    wait = Router(tmp_path, settings).rotation.due - DATE
    assert 1000 * (1 - JITTER) <= wait < 1000
    router = Router(tmp_path, settings)
    router.stamp_parity_at(wait - 1)
    router.stamp_parity_at(wait + 1, advertised=False)
    assert router.saved.old is None
    router.stamp_parity_at(wait + 1)
    assert router.saved.old == private(1)
    assert router.rotation.due - router.saved.serial != wait


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "is 0"),
        ({"rotate_seconds": 1000, "shared_identity": True}, "another router"),
    ],
)
def test_no_periodic_rekey_cuts_off_a_copied_identity(tmp_path, keys, cause):
    router = Router(tmp_path, keys)
    router.stamp_parity_at(10**8)
    assert router.saved.old is None
    assert cause in router.rotation.why_not_periodic()


def test_without_settings_values_change_only_on_command(tmp_path):
    """The first router makes the identity, and the others get copies of which it may know nothing."""
    config = Router(tmp_path).config
    (config.state_directory / "identity.json").unlink()
    made = open_identity(config)
    router = Router(tmp_path)
    router.stamp_parity_at(4 * 10**9)
    assert router.saved == made
    router.rotation.begin(DATE)
    assert [router.stamp_parity_at(now) for now in (5 * 10**9, 6 * 10**9, 7 * 10**9)] == [0, 1, 1]
    assert router.saved.old == made.new


@pytest.mark.parametrize("retire", [True, False])
def test_an_overlap_without_a_record_counts_from_the_serial_unless_it_ends_by_itself(tmp_path, retire):
    state.save_identity(tmp_path / "state", state.Identity(US, DATE, 1, 1, private(3), private(1)))
    router = Router(tmp_path, {"retire_old": retire})
    router.stamp_parity_at(INTERVAL), router.stamp_parity_at(INTERVAL + 1)
    assert router.saved.old == private(1)
    assert bool(router.rotation.refusal(DATE + INTERVAL + 1)) == retire
