"""The file of fetched keys."""

import json

import pytest

from key_server.parties import DATA, DAY, TO_BOB, alices_key
from passgate.control.piskes.store import KeyStore
from passgate.errors import UserError
from passgate.wire.piskes.epochs import Schedule
from passgate.wire.piskes.hierarchy import DNS
from support.faults import small_disk
from support.keyservers import eventually


def test_keys_survive_a_restart(world, tmp_path):
    issuer, state = world.start(world.b), tmp_path / "state"
    server = world.start(world.a, state=state)
    eventually(lambda: world.status(server).first_level_keys >= 4)
    world.stop(server)
    world.stop(issuer)
    assert (state / "piskes-keys.json").stat().st_mode & 0o777 == 0o600
    world.start(world.a, state=state)
    with world.a.client() as alice:
        assert alice.get(TO_BOB).key == alices_key(world)


def test_the_first_version_of_the_file_opens():
    store = KeyStore()
    store.load(DATA, 64501)
    begin = 1700000000 + Schedule(64502, 1000).offset(64501)
    assert store.find(DNS, 64502, 64501, begin, bytes(range(1, 33))).key.raw == bytes(range(16))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version":1', '"version":2', "newer Passgate"),
        ("]]}", "", "not JSON"),
        ("64501", "7", "belongs to AS 7"),
        ("1700001000", "1700000000", "empty epoch"),
        ("0e0f", "", "damaged"),
    ],
)
def test_a_bad_state_file_is_named_and_left(world, tmp_path, old, new, cause):
    text = (DATA / "piskes-keys.json").read_text().replace(old, new)
    (tmp_path / "piskes-keys.json").write_text(text)
    with pytest.raises(UserError, match=f"piskes-keys.json: .*{cause}") as caught:
        world.make(world.a, state=tmp_path)
    assert "08090a0b" not in str(caught.value)
    assert (tmp_path / "piskes-keys.json").read_text() == text


@pytest.mark.lab
def test_on_a_full_disk_the_former_file_stays_and_keys_are_served(world, tmp_path):
    world.start(world.b, prefetch=[])
    with small_disk(tmp_path / "disk") as fill:
        path = tmp_path / "disk/state/piskes-keys.json"
        server = world.start(world.a, state=path.parent)
        eventually(lambda: path.exists() and len(json.loads(path.read_text())["keys"]) == 4)
        former = path.read_bytes()
        fill()
        world.clock.now += DAY / 2
        eventually(lambda: any("No space left" in it for it in world.status(server).problems))
        assert path.read_bytes() == former
        with world.a.client() as alice:
            assert alice.get(TO_BOB).key == alices_key(world)
        (tmp_path / "disk/filler").unlink()
        eventually(lambda: len(json.loads(path.read_text())["keys"]) == 8)
        world.stop(server)
