from pathlib import Path

import pytest

from control.feed import US, Tables, attribute, private
from control.mesh import config
from passgate.control.config import KeysConfig, SharingConfig
from passgate.control.rotation import Rotation
from passgate.control.sharing.credentials import make_credentials, tls_context
from passgate.control.state import (
    Identity,
    Progress,
    SavedPeer,
    load_identity,
    load_mode,
    load_or_create_identity,
    load_peers,
    load_progress,
    save_identity,
    save_mode,
    save_peers,
    save_progress,
)
from passgate.errors import UserError
from support.faults import kills, small_disk

# Every later release must read these files. Never change them; add a directory for a new version.
SAMPLE = Path(__file__).parent / "data/state-v1"
IDENTITY = Identity(US, 1700000000, parity=1, stamp_parity=0, new=private(1), old=private(9))
PEERS = [SavedPeer(attribute(7, endpoint="10.7.0.1"), True), SavedPeer(attribute(8, 3, 2, 1, 2), False)]


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "state").mkdir(mode=0o700)
    for sample in SAMPLE.iterdir():
        (tmp_path / "state" / sample.name).touch(mode=0o600)
        (tmp_path / "state" / sample.name).write_bytes(sample.read_bytes())
    return tmp_path / "state"


def load(directory):
    return load_or_create_identity(directory, US), load_peers(directory)


def test_version_1_is_read(directory):
    assert load(directory) == (IDENTITY, PEERS)


def test_what_is_saved_is_private_and_loads(tmp_path):
    directory = tmp_path / "new"
    save_identity(directory, IDENTITY)
    save_peers(directory, PEERS)
    assert load(directory) == (IDENTITY, PEERS)
    modes = {path.name: path.stat().st_mode & 0o777 for path in [directory, *directory.iterdir()]}
    assert modes == {"new": 0o700, "identity.json": 0o600, "peers.json": 0o600}


def test_an_identity_is_made_once(tmp_path):
    assert load(tmp_path / "a") == load(tmp_path / "a") != load(tmp_path / "b")


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("identity.json", b"}", b"", "not JSON"),
        ("identity.json", b"{", b"\xff", "not JSON"),
        ("identity.json", b'"version": 1', b'"version": 2', "newer Passgate"),
        ("identity.json", b'"version": 1,', b"", "no version"),
        ("identity.json", b'"new": "01', b'"new": "', "new: "),
        ("identity.json", b'"' + b"09" * 32 + b'"', b"null", "stamp_parity"),
        ("identity.json", b"64500", b"64501", "belongs to AS 64501"),
        ("peers.json", b'"version": 1', b'"version": 2', "newer Passgate"),
        ("peers.json", b'"5047', b'"', "damaged"),
        ("peers.json", b"[", b"[" * 100_000, "not JSON"),
        ("mode.json", b"{", b" " * 2**20 + b"{", "longer than the limit"),
        ("mode.json", b"monitor", b"off", "damaged"),
        ("mode.json", b'"version": 1', b'"version": 2', "newer Passgate"),
        ("rotation.json", b"8.5", b"Infinity", "switched_on"),
        ("rotation.json", b'"version": 1', b'"version": 2', "newer Passgate"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_and_kept(directory, name, old, new, cause):
    path = directory / name
    content = path.read_bytes().replace(old, new)
    path.write_bytes(content)
    with pytest.raises(UserError, match=f"^{path}: .*{cause}") as raised:
        load(directory), load_mode(directory), load_progress(directory)
    assert "0101" not in str(raised.value)
    assert path.read_bytes() == content


def test_open_permissions_are_refused(directory):
    (directory / "identity.json").chmod(0o644)
    with pytest.raises(UserError, match="chmod 600"):
        load(directory)
    directory.chmod(0o755)
    with pytest.raises(UserError, match="mode 755"):
        save_peers(directory, [])


def test_the_later_files_are_read_and_may_be_missing(directory, tmp_path):
    assert load_mode(directory) == "monitor"
    assert load_progress(directory) == Progress(withheld=9, former_serial=7, switched_on=8.5)
    assert (load_progress(tmp_path), load_mode(tmp_path)) == (Progress(), None)


def test_an_identity_behind_a_broken_link_is_not_made_anew(directory):
    (directory / "identity.json").unlink()
    (directory / "identity.json").symlink_to("unmounted")
    with pytest.raises(UserError, match=r"identity\.json: No such file"):
        load(directory)


def test_version_1_of_the_credentials_is_read(directory):
    assert tls_context(directory / "sharing.pem", server=True).cert_store_stats()["x509"] == 1


def test_a_kill_leaves_whole_credentials_or_none(tmp_path):
    path, seen = tmp_path / "sharing.pem", set()
    make_credentials(tmp_path / "first")  # so that no kill falls into an import
    for _ in kills(lambda: make_credentials(path)):
        seen.add(path.exists() and bool(tls_context(path, server=True)))
        path.unlink(missing_ok=True)
    assert seen == {False, True}


def test_a_kill_in_a_rekey_leaves_no_new_value_that_seems_free_to_advertise(directory):
    def rotation():
        return Rotation(settings, Tables(load_identity(directory, US)).keys)

    def begin():
        ours = rotation()
        ours.roster.news.clear()
        ours.begin(1800000000)

    def restore():
        save_identity(directory, steady)
        save_progress(directory, Progress())

    sharing = SharingConfig(credentials="x", address="10.1.0.1", generator="10.1.0.1", followers=["10.1.0.2"])
    settings = config(1).model_copy(
        update={
            "asn": US,
            "advertise": True,
            "state_directory": directory,
            "keys": KeysConfig(sharing=sharing),
        }
    )
    steady, seen = Identity(US, 1700000000, 0, 0, private(1)), set()
    restore()
    for _ in kills(begin):
        custody = rotation().custody
        assert custody.identity.values[0] == steady.new == private(1)
        assert custody.offer().new == steady.new.public
        seen.add(custody.phase)
        restore()
    assert seen == {"steady", "distributing"}


@pytest.mark.lab
def test_a_full_disk_leaves_every_file(tmp_path):
    directory = tmp_path / "disk/state"
    with small_disk(tmp_path / "disk") as fill:
        save_identity(directory, IDENTITY)
        save_peers(directory, PEERS)
        fill()
        for save, new in [(save_identity, Identity.generate(US)), (save_peers, []), (save_mode, "demote")]:
            with pytest.raises(UserError, match="cannot write: No space"):
                save(directory, new)
        assert load(directory) == (IDENTITY, PEERS)
        assert sorted(it.name for it in directory.iterdir()) == ["identity.json", "peers.json"]
