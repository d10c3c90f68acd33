"""`passgate router` starts again after SIGKILL, and removes nothing but the socket that was left."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from engines.test_router_command import ROUTER, router
from passgate.dataplane.stale_socket import remove_if_stale
from support.workbench import connect, running, write_config


def leave_socket(name):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(name)


@contextmanager
def started(*words):
    with subprocess.Popen(
        [*ROUTER, *words], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as it:
        try:
            yield it
        finally:
            it.terminate()


def test_a_live_engine_keeps_its_socket_and_a_killed_one_does_not(engine):
    words = ["test.click", "--engine", engine.name]
    with running(engine, "Idle -> first :: Counter -> Discard;"):
        refused = router(*words)
        assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
        assert "Address already in use; if no engine is running" in refused.stderr
        with connect() as control:
            assert control.read("first.count") == "0"
    assert Path("control").is_socket()

    with started(*words) as again, connect() as control:
        assert again.stderr.readline() == "removed control, which a killed engine had left\n"
        assert control.read("first.count") == "0"


def test_sockets_are_found_behind_variables_and_libraries(engine):
    Path("run here").mkdir()
    write_config("ControlSocket(UNIX, ${SECOND-second});", "library.click")
    config = write_config('require(library library.click); ControlSocket(UNIX, "$RUN/first");')
    for name in ("run here/first", "second", "unrelated"):
        leave_socket(name)
    done = router(config, "RUN=run here", "--engine", engine.name, "--check")
    assert (done.returncode, done.stderr.count("removed ")) == (0, 2)
    assert [path for path in Path().rglob("*") if path.is_socket()] == [Path("unrelated")]


def test_a_file_in_the_way_is_kept(engine):
    Path("control").write_text("notes")
    done = router(write_config("ControlSocket(UNIX, control);"), "--engine", engine.name)
    assert (done.returncode, Path("control").read_text()) == (2, "notes")


def test_only_a_socket_that_nobody_holds_is_stale():
    leave_socket("dead")
    Path("link").symlink_to("dead")
    Path("directory").mkdir()
    assert not any(remove_if_stale(Path(name)) for name in ("link", "directory", "absent", "absent/below"))
    assert remove_if_stale(Path("dead"))
    assert sorted(path.name for path in Path().iterdir()) == ["directory", "link"]


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM, socket.SOCK_SEQPACKET])
def test_a_socket_that_is_not_listening_yet_is_kept(kind):
    with socket.socket(socket.AF_UNIX, kind) as starting:
        starting.bind("control")
        assert not remove_if_stale(Path("control"))
    assert remove_if_stale(Path("control"))
