"""Asks `ip`, `ethtool` and their kind."""

import subprocess

from passgate.errors import UserError


def output_of(*command: str) -> str:
    try:
        # In a session of its own, so that a Ctrl-C does not pass for a failure.
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, start_new_session=True
        )
    except OSError as error:
        raise UserError(f"{command[0]}: {error.strerror}") from None
    if done.returncode:
        raise UserError(" ".join(done.stderr.split()) or f"{command[0]} failed")
    return done.stdout
