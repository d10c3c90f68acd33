"""What holds for every command."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest


def passgate(*arguments):
    return subprocess.run(
        [Path(sys.executable).with_name("passgate"), *arguments], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nonsense", "No such command 'nonsense'"),
        ("pcap stamp in out --path 1,2 --seed x", "'--seed'"),
        ("pcap stamp in", "Missing"),
        ("lab link R1 R2", "Choose from: down, up"),
        ("doctor --nonsense", "No such option"),
    ],
)
def test_a_usage_error_is_one_line(arguments, cause):
    done = passgate(*arguments.split())
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert line.startswith("passgate: ")
    assert cause in line


def test_no_arguments_give_the_help():
    done = passgate()
    assert "Usage: passgate" in done.stdout
    assert done.stderr == ""


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    done = passgate("--version")
    assert (done.returncode, done.stdout) == (0, f"passgate {project['version']}\n")
