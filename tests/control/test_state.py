import os
from pathlib import Path

import pytest

from control.feed import US, attribute, private
from passgate.control.state import (
    Identity,
    Progress,
    SavedPeer,
    load_mode,
    load_or_create_identity,
    load_peers,
    load_progress,
    save_identity,
    save_peers,
)
from passgate.errors import UserError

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
    ],
)
def test_a_bad_file_is_named_and_kept(directory, name, old, new, cause):
    path = directory / name
    content = path.read_bytes().replace(old, new)
    path.write_bytes(content)
    with pytest.raises(UserError, match=f"^{path}: .*{cause}") as raised:
        load(directory)
    assert "0101" not in str(raised.value)
    assert path.read_bytes() == content


def test_a_failed_write_leaves_the_old_file(directory, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(UserError, match="No space"):
        save_peers(directory, [])
    assert load_peers(directory) == PEERS


def test_open_permissions_are_refused(directory):
    (directory / "identity.json").chmod(0o644)
    with pytest.raises(UserError, match="chmod 600"):
        load(directory)
    directory.chmod(0o755)
    with pytest.raises(UserError, match="mode 755"):
        save_peers(directory, [])


def test_version_1_of_the_later_files_is_read_and_may_be_missing(directory):
    assert (load_progress(directory), load_mode(directory)) == (Progress(), None)
    (directory / "mode.json").write_text('{"version": 1, "mode": "monitor"}')
    (directory / "rotation.json").write_text(
        '{"version": 1, "withheld": 9, "former_serial": 7, "switched_on": 8.5}'
    )
    assert load_mode(directory) == "monitor"
    assert load_progress(directory) == Progress(withheld=9, former_serial=7, switched_on=8.5)
    (directory / "mode.json").write_text('{"version": 1, "mode": "off"}')
    with pytest.raises(UserError, match=r"mode\.json: damaged"):
        load_mode(directory)
