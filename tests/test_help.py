"""Every command and group has a help with an example, and each example is a command line that parses."""

import itertools
import re
import shlex

import pytest
import typer

from support.commands import COMMANDS


def examples(command):
    """The calls of `passgate` in the paragraphs that start with "Example", which may be pipes or lists."""
    paragraphs = f"{command.help}\n\n{command.epilog}".split("\n\n")
    for paragraph in paragraphs:
        if found := re.match(r"\s*Examples?:(.*)", paragraph, re.DOTALL):
            words = shlex.split(found[1])
            for _, group in itertools.groupby(words, lambda word: word in ("&&", "|", "&", ">", "<")):
                call = list(group)
                if "passgate" in call:
                    yield call[call.index("passgate") :]


def parse(call):
    """Converts the arguments as a real call would, runs nothing, and returns the command's name."""
    name, *words = call
    while hasattr(COMMANDS[name], "commands"):
        name = f"{name} {words.pop(0)}"
    COMMANDS[name].make_context(name, words).close()
    return name


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_has_an_example_of_this_command(name):
    called = [parse(call) for call in examples(COMMANDS[name])]
    assert any(f"{each} ".startswith(f"{name} ") for each in called)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_prints_its_example(name, capsys):
    assert COMMANDS["passgate"].main([*name.split()[1:], "--help"], "passgate", standalone_mode=False) == 0
    assert "Example" in capsys.readouterr().out


@pytest.mark.parametrize(
    "line",
    ["passgate doctor --nonsense", "passgate run deterlab", "passgate run fpac --out results --seed x"],
)
def test_a_wrong_example_would_not_parse(line):
    with pytest.raises(typer.TyperException):
        parse(line.split())
