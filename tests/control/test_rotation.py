import pytest

from control.feed import US, Tables, announcement, attribute, private
from control.test_programmer import END_OF_RIB, UP, Rig
from passgate.control import state
from passgate.control.config import ControllerConfig
from passgate.control.rotation import RETRY_SECONDS, Rotation
from passgate.errors import UserError
from passgate.wire.keys import derive

HOLD_DOWN, INTERVAL, DATE = 10, 100, 1_000_000


class Router:
    """A controller's keys, as it finds them in a state directory."""

    def __init__(self, directory, keys=None, **settings):
        self.directory = directory / "state"
        if not self.directory.exists():
            state.save_identity(self.directory, state.Identity(US, DATE, 0, 0, private(1)))
        config = ControllerConfig(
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
