"""A run's files stay whole and belong together, whatever happens while they are written."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from passgate.cli.main import app
from passgate.errors import UserError
from passgate.files import write_together
from passgate.lab import results
from passgate.lab.experiment import Experiment
from passgate.lab.fileset import replace_all
from passgate.lab.results import Outcome, Summary, claim
from support.faults import kills, small_disk
from support.strangers import NOBODY

NAMES = ("results.csv", "figure.png", "results.json")
NEW = {name: f"new {name}".encode() for name in NAMES}
OLD = {name: f"old {name}".encode() for name in (*NAMES, "dropped.png")}


def readable(directory):
    return {name: (directory / name).read_bytes() for name in OLD if (directory / name).exists()}


def assert_only_plain(directory, files):
    assert {it.name: not it.is_symlink() and it.read_bytes() for it in directory.iterdir()} == files


def lay_out(directory, files):
    shutil.rmtree(directory)
    directory.mkdir()
    for name, content in files.items():
        (directory / name).write_bytes(content)


def outcome():
    return Outcome(["x"], [{"x": 1}], Figure((1, 1)), Summary("", [], []), [], [claim("kept", 7, "=", 7)])


@pytest.mark.parametrize("before", [OLD, {}], ids=["replacing", "first"])
def test_a_kill_at_any_step_leaves_all_old_or_all_new_and_the_next_write_tidies(tmp_path, before):
    lay_out(tmp_path, before)
    seen = []
    for _ in kills(lambda: replace_all(tmp_path, NEW, OLD)):
        seen.append(readable(tmp_path))
        replace_all(tmp_path, {"other": b"file"})
        assert_only_plain(tmp_path, seen[-1] | {"other": b"file"})
        lay_out(tmp_path, before)
    assert 0 < seen.count(before) < len(seen) == seen.count(before) + seen.count(NEW)
    assert_only_plain(tmp_path, NEW)


def test_renaming_one_by_one_does_not_survive_those_kills(tmp_path):
    lay_out(tmp_path, old := {name: OLD[name] for name in NAMES})
    renames = kills(lambda: write_together({tmp_path / name: NEW[name] for name in NAMES}))
    assert any(readable(tmp_path) not in (old, NEW) for _ in renames)


@pytest.mark.parametrize("missing", ["symlink_to", "hardlink_to"])
def test_a_file_system_without_links_gets_the_files_too(tmp_path, monkeypatch, missing):
    def refuse(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    lay_out(tmp_path, OLD)
    monkeypatch.setattr(Path, missing, refuse)
    replace_all(tmp_path, NEW, OLD)
    assert_only_plain(tmp_path, NEW)


def test_a_link_is_replaced_and_not_followed(tmp_path):
    (tmp_path / "precious").write_text("kept")
    (tmp_path / "results.csv").symlink_to("precious")
    replace_all(tmp_path, NEW)
    assert_only_plain(tmp_path, NEW | {"precious": b"kept"})


def test_a_switch_that_leads_elsewhere_moves_no_file(tmp_path):
    (out := tmp_path / "out/.passgate-switch").mkdir(parents=True)
    (tmp_path / "precious").write_text("kept")
    (out / "current").symlink_to(tmp_path)
    (out.parent / "precious").symlink_to(".passgate-switch/current/precious")
    with pytest.raises(UserError, match="is not from a run of yours"):
        replace_all(out.parent, NEW)
    assert (tmp_path / "precious").read_text() == "kept"


@pytest.mark.lab
def test_another_users_switch_is_refused(tmp_path):
    (tmp_path / ".passgate-switch").mkdir()
    os.chown(tmp_path / ".passgate-switch", NOBODY, NOBODY)
    with pytest.raises(UserError, match="is not from a run of yours"):
        replace_all(tmp_path, NEW)


@pytest.mark.lab
def test_a_full_disk_keeps_the_previous_results_and_prints_the_new(tmp_path, monkeypatch):
    out = tmp_path / "disk/out"
    monkeypatch.setattr(Experiment, "perform", lambda *_: (outcome(), {"seed": 2}))
    with small_disk(out.parent) as fill:
        out.mkdir()
        results.write(out, outcome(), {"seed": 1})
        before = readable(out)
        fill()
        os.truncate(out.parent / "filler", (out.parent / "filler").stat().st_size - 4096)  # room for one
        done = CliRunner().invoke(app, ["run", "fpac", "--engine", "builtin", "--json", "--out", str(out)])
        assert_only_plain(out, before)
    assert isinstance(done.exception, UserError)
    assert "No space left" in str(done.exception)
    assert json.loads(done.stdout)["manifest"] == {"seed": 2}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"version": 2}', "is of version 2, and this writes 1"),
        ('{"version": 1, "manifest": {"se', "is damaged"),
        ('{"another": "program"}', "is not Passgate's"),
        pytest.param("[" * 100_000, "is damaged", id="deep"),
    ],
)
def test_newer_or_damaged_results_are_named_before_the_run(tmp_path, content, cause):
    (tmp_path / "results.json").write_text(content)
    with pytest.raises(UserError, match=f"results.json .*{cause}.*another --out"):
        results.prepare(tmp_path)


def test_what_cannot_be_replaced_is_named_before_the_run(tmp_path):
    (tmp_path / "results.json").touch()
    (tmp_path / "figure.png").mkdir()
    with pytest.raises(UserError, match=r"figure\.png: cannot write"):
        results.prepare(tmp_path)
    (tmp_path / "figure.png").rmdir()
    results.prepare(tmp_path)
