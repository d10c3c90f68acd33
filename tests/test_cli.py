"""What holds for every command."""

import subprocess
import sys
from pathlib import Path

import pytest
import typer

from passgate.cli.main import app


def passgate(*arguments):
    return subprocess.run(
        [Path(sys.executable).with_name("passgate"), *arguments], capture_output=True, text=True
    )


def commands(command):
    children = getattr(command, "commands", {}).values()
    return [leaf for child in children for leaf in commands(child)] or [command]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nonsense", "No such command 'nonsense'"),
        ("pcap stamp in out --path 1,2 --seed x", "'--seed'"),
        ("pcap stamp in", "Missing"),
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


@pytest.mark.parametrize("command", commands(typer.main.get_command(app)), ids=lambda command: command.name)
def test_the_help_has_an_example(command):
    assert "passgate " in f"{command.help} {command.epilog}"
