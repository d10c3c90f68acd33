import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from passgate.cli.timelock import app


class Timelock:
    """Runs the command in this process."""

    def __call__(self, words, status=0, **options):
        result = CliRunner().invoke(app, words.split(), catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result

    def json(self, words, status=0):
        return json.loads(self(f"{words} --json", status).stdout)


@pytest.fixture(scope="session")
def timelock():
    return Timelock()


@pytest.fixture(scope="session")
def prepared(tmp_path_factory, timelock):
    """A school whose puzzles are worth far more than they take. The long one has several batches."""
    directory = tmp_path_factory.mktemp("timelock")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        timelock("init school")
        for name, words in {
            "hour": "1h --rate 2",
            "minutes": "10min --rate 7",
            "long": "1s --rate 400000",
        }.items():
            shutil.copy(timelock.json(f"key school {words}")["certificate"], f"{name}.crt")
        Path("essay").write_text("An essay.\n")
    return directory


@pytest.fixture(autouse=True)
def in_a_copy(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "copy"))
