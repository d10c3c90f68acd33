"""What an unprivileged local user can do to a running engine, and to its files before it starts."""

import os
import socket
from pathlib import Path

import pytest

from elements.stamped import KEY, state, verify
from passgate.errors import UserError
from support.engines import engine_or_skip
from support.strangers import NOBODY, as_stranger, open_directory
from support.workbench import running

pytestmark = pytest.mark.lab

WINDOWS = "BLOCKS 64, SOURCES 4, FILE windows"


@pytest.fixture(autouse=True)
def in_open_directory(in_temporary_directory, monkeypatch):
    with open_directory() as directory:
        monkeypatch.chdir(directory)
        yield


def greeting():
    with socket.socket(socket.AF_UNIX) as raw:
        raw.connect("control")
        return raw.recv(100)


def test_builtin_keeps_strangers_out_whatever_the_umask():
    careless = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
    config = state(2, "CLOCK packets") + f"ReplayFilter(passport, {WINDOWS});"
    with running(engine_or_skip("builtin"), config, careless) as (process, _):
        with pytest.raises(PermissionError):
            as_stranger(greeting)
        for path in ("windows", f"/proc/{process.pid}/mem", f"/proc/{process.pid}/environ"):
            with pytest.raises(PermissionError):
                as_stranger(Path(path).read_bytes)
        assert KEY not in as_stranger(Path(f"/proc/{process.pid}/cmdline").read_text)

        Path("control").chmod(0o666)  # so it was the mode that kept them out
        assert as_stranger(greeting).startswith(b"Click")


def test_a_state_file_that_a_stranger_controls_is_refused(engine):
    verify(engine, [], WINDOWS)
    Path("windows").chmod(0o666)
    with pytest.raises(UserError, match="windows: all users may write to it"):
        verify(engine, [], WINDOWS)

    Path("windows").chmod(0o600)
    os.chown("windows", NOBODY, NOBODY)
    verify(engine, [], WINDOWS)  # only root can have put it here
    Path().chmod(0o1777)
    with pytest.raises(UserError, match="windows: it is another user's"):
        verify(engine, [], WINDOWS)

    Path("windows").rename("elsewhere")
    as_stranger(lambda: Path("windows").symlink_to("elsewhere"))
    with pytest.raises(UserError, match="windows: it is another user's"):
        verify(engine, [], WINDOWS)
