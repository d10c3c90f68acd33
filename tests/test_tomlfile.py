"""TOML files that would take too much memory or time."""

from pathlib import Path

import pytest

from passgate import tomlfile
from passgate.errors import UserError


class Numbers(tomlfile.Table):
    numbers: tuple[int, ...] = ()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("numbers = " + "[" * 100_000, "nested too deeply"),
        ("a." * 100_000 + "a = 1", "nested too deeply"),
        ("[[" + '"a" . ' * 100_000 + "a]]", "nested too deeply"),
        ("a = {" + "'a'." * 100_000 + "a = 1}", "nested too deeply"),
        ("numbers = [" + "9" * 100_000 + "]", "not valid TOML"),
        ("\nnumbers = [\n" + "1,\n" * 3 + "'x']", r"file:2: numbers\[3\]"),
        ("\nnumbers = [\n" + "1,\n" * 50_000 + "'x']", r"file: numbers\[50000\]"),
    ],
    ids=["lists", "key", "title", "inline", "number", "short", "long"],
)
def test_a_hard_file_is_refused_in_one_line(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(tomlfile, "_MAX_SEARCHED_BYTES", 100_000)
    (tmp_path / "file").write_text(text)
    with pytest.raises(UserError, match=cause):
        tomlfile.load(tmp_path / "file", Numbers)


def test_an_endless_file_is_refused():
    with pytest.raises(UserError, match="longer than the limit of 4194304 bytes"):
        tomlfile.load(Path("/dev/zero"), Numbers)
