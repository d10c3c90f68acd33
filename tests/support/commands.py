"""The tree of commands."""

import typer

from passgate.cli.main import app


def _walk(words, command):
    yield words, command
    for name, child in getattr(command, "commands", {}).items():
        yield from _walk(f"{words} {name}", child)


# Every command and group, by the words that call it.
COMMANDS = dict(_walk("passgate", typer.main.get_command(app)))
