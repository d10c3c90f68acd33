"""Writing files atomically."""

import os

import pytest

from passgate.errors import UserError
from passgate.files import write_atomically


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
