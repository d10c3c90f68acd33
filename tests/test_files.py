"""Writing files atomically."""

import os

import pytest

from passgate.errors import UserError
from passgate.files import make_private_directory, replacing, write_atomically, write_together
from support.faults import kills, small_disk
from support.strangers import NOBODY, as_stranger, open_directory


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / "link", "text", private=True)
    assert sorted(it.name for it in tmp_path.iterdir()) == ["file", "link"]
    assert ((tmp_path / "file").read_text(), (tmp_path / "file").stat().st_mode & 0o777) == ("text", 0o600)


def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="not a regular file"):
        write_atomically(tmp_path / "pipe", "text")
    assert (tmp_path / "pipe").is_fifo()


def test_a_named_draft_that_a_crash_left_is_removed(tmp_path):
    (tmp_path / "file.new").write_text("a former secret")
    write_atomically(tmp_path / "file", "text", private=True, draft_name="file.new")
    assert [(it.name, it.stat().st_mode & 0o777) for it in tmp_path.iterdir()] == [("file", 0o600)]


def test_a_kill_at_any_step_leaves_the_old_file_or_the_new(tmp_path):
    path, seen = tmp_path / "file", set()
    path.write_text("old")
    for _ in kills(lambda: write_atomically(path, "new")):
        seen.add(path.read_text())
        path.write_text("old")
    assert seen == {"old", "new"}


def test_a_plain_write_does_not_survive_those_kills(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    assert "" in {path.read_text() for _ in kills(lambda: path.write_text("new"))}


@pytest.mark.lab
def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path):
    with small_disk(tmp_path / "disk") as fill:
        path = tmp_path / "disk/file"
        write_atomically(path, "old")
        fill()
        with pytest.raises(UserError, match="file: cannot write: No space left"):
            write_atomically(path, "new")
        assert path.read_text() == "old"
        assert sorted(it.name for it in path.parent.iterdir()) == ["file", "filler"]


@pytest.mark.lab
def test_another_user_reads_only_what_is_public():
    with open_directory() as directory:
        write_atomically(directory / "public", "a certificate")
        write_atomically(directory / "private", "a key", private=True)
        assert as_stranger((directory / "public").read_text) == "a certificate"
        with pytest.raises(PermissionError):
            as_stranger((directory / "private").read_text)


def test_a_listable_directory_is_still_closed_to_writers(tmp_path):
    tmp_path.chmod(0o755)
    make_private_directory(tmp_path, listable=True)
    tmp_path.chmod(0o775)
    with pytest.raises(UserError, match="has mode 775"):
        make_private_directory(tmp_path, listable=True)


def test_a_stream_replaces_the_file_only_at_a_good_end(tmp_path):
    path = tmp_path / "file"
    write_atomically(path, "old", private=True)
    with pytest.raises(FileNotFoundError), replacing(path) as file:
        file.write(bytes(1 << 20))
        (tmp_path / "another").read_text()
    assert [it.read_text() for it in tmp_path.iterdir()] == ["old"]
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.lab
@pytest.mark.parametrize("sizes", [(1, 9 << 20), (9 << 20, 1)])
def test_files_that_do_not_all_fit_all_stay_old(tmp_path, sizes):
    with small_disk(tmp_path / "disk"):
        paths = [tmp_path / "disk/a", tmp_path / "disk/b"]
        write_together(dict.fromkeys(paths, b"old"))
        with pytest.raises(UserError, match="cannot write: No space left"):
            write_together(dict(zip(paths, map(bytes, sizes), strict=True)))
        assert [it.read_text() for it in paths[0].parent.iterdir()] == ["old", "old"]


@pytest.mark.lab
@pytest.mark.parametrize("name", ["theirs", "theirs/ours", "link"])
def test_a_private_directory_is_not_another_users(name, monkeypatch):
    monkeypatch.delenv("SUDO_UID", raising=False)
    with open_directory() as directory:
        directory.chmod(0o777)  # in a sticky one, fs.protected_symlinks may keep even root from the link
        make_private_directory(directory / "ours")
        as_stranger(lambda: (directory / "theirs").mkdir(0o700))
        as_stranger(lambda: (directory / "link").symlink_to("ours"))
        with pytest.raises(UserError, match=r"belongs to another user \(uid 65534\)"):
            make_private_directory(directory / name)
        monkeypatch.setenv("SUDO_UID", str(NOBODY))
        make_private_directory(directory / name)
