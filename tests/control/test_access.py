"""What an unprivileged local user can do to a running router, which here is alone in a namespace."""

import ctypes
import os
import socket
import struct
import subprocess
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

import pytest

from control.feed import END_OF_RIB, US, announcement
from control.network import CONTROLLER_SESSION, PASSGATE, PASSWORD_FILE, SHIPPED_SESSION, Router, wait_for
from passgate.bundle import CONFIGS
from passgate.control.bgp_password import read_password
from passgate.control.config import load_config
from passgate.control.state import load_identity
from passgate.dataplane.controlsocket import ControlSocket
from passgate.dataplane.listeners import check_closed_to_others
from passgate.errors import UserError
from passgate.files import write_atomically
from support.strangers import NOBODY, as_stranger, open_directory

PASSWORD = "a'{;#}\\password$of.ours"
CLONE_NEWNET = 0x40000000
PLANTED = "10.66.0.0/16"


def message(kind, body=b""):
    return b"\xff" * 16 + struct.pack("!HB", 19 + len(body), kind) + body


def talk(route):
    """All that one end of a session says, if it has one route."""
    capabilities = struct.pack("!BBI", 65, 4, US) + bytes.fromhex("010400010001")
    opening = struct.pack("!BHH4sB", 4, US, 180, b"\1\2\3\4", 14) + b"\2\x0c" + capabilities
    # ORIGIN, NEXT_HOP and LOCAL_PREF go before the path.
    needed = bytes.fromhex("40010100 400304c0000008 40050400000064")
    size = int.from_bytes(route[2:4]) + len(needed)
    update = struct.pack("!HH", 0, size) + needed + route[4:]
    return message(1, opening) + message(4) + message(2, update) + message(2, END_OF_RIB)


TALK = talk(announcement(PLANTED, [66]))


@contextmanager
def inside(router):
    """Sockets that are made meanwhile, and children, belong to the router's namespace."""
    setns = ctypes.CDLL(None).setns
    with Path("/proc/thread-self/ns/net").open() as ours, Path(f"/proc/{router.pid}/ns/net").open() as its:
        assert setns(its.fileno(), CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert setns(ours.fileno(), CLONE_NEWNET) == 0


def strangers_socket(router, prepare, family=socket.AF_INET):
    """A socket that the unprivileged user has connected or bound."""
    with inside(router):
        made = socket.socket(family)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    as_stranger(lambda: prepare(made))
    made.settimeout(60)
    return made


def refused_for_want_of_md5(router):
    rows = (line.split() for line in Path(f"/proc/{router.pid}/net/netstat").read_text().splitlines())
    counts = dict(zip(next(rows), next(rows), strict=True))
    return int(counts["TCPMD5NotFound"]) + int(counts["TCPMD5Unexpected"])


@pytest.fixture
def router():
    """All may enter its directory, and its umask forbids nothing: what is closed, the product has closed."""
    with open_directory() as root, closing(Router(root / "router", US, 1, False)) as made:
        made.directory.chmod(0o755)
        write_atomically(made.directory / "password", f'password "{PASSWORD}";\n', private=True)
        (made.directory / "router.click").write_text(
            f"require(passgate); passport :: PassportState(AS {US}); ControlSocket(UNIX, engine.sock);"
        )
        umask = os.umask(0)
        try:
            yield made
        finally:
            os.umask(umask)


def start_bird(router, password):
    router.start_bird(SHIPPED_SESSION.replace(PASSWORD_FILE, "password") if password else CONTROLLER_SESSION)
    wait_for(lambda: ":1179" in router.run("ss -ltn"))


@pytest.mark.lab
@pytest.mark.parametrize("password", [True, False])
def test_only_the_password_keeps_a_user_from_posing_as_the_controller(router, password):
    def connect(client):
        client.bind(("127.0.0.2", 0))
        client.setblocking(False)
        client.connect_ex(("127.0.0.1", 1179))

    start_bird(router, password)
    with strangers_socket(router, connect) as client:
        if password:
            wait_for(lambda: refused_for_want_of_md5(router))
            with pytest.raises(OSError, match="not connected"):
                client.getpeername()
        else:
            client.sendall(TALK)
            wait_for(lambda: PLANTED in router.run("ip route"))


@pytest.mark.lab
def test_without_a_password_a_user_can_pose_as_the_daemon_and_the_log_warns(router):
    with strangers_socket(router, listen_as_the_daemon) as listener:
        router.start_controller()
        with listener.accept()[0] as session:
            session.sendall(TALK)
            router.wait_status(lambda status: status.route_count == 3)
    assert "without bgp.password_file" in (router.directory / "controller.log").read_text()


def listen_as_the_daemon(listener):
    listener.bind(("127.0.0.1", 1179))
    listener.listen()


@pytest.mark.lab
def test_a_user_gets_no_key_and_no_say(router):
    router.start("engine", PASSGATE, "router", "router.click", "--engine", "builtin")
    with strangers_socket(router, listen_as_the_daemon) as listener:
        router.start_controller(extra='bgp.password_file = "password"\n[metrics]')
        wait_for(lambda: refused_for_want_of_md5(router))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    start_bird(router, password=True)
    assert router.wait_status(lambda status: status.ready).route_count == 2

    for name in ("engine.sock", "run/status.sock", "run/exabgp.sock"):
        assert (router.directory / name).is_socket()
        with pytest.raises(PermissionError):
            as_stranger(lambda name=name: socket.socket(socket.AF_UNIX).connect(str(router.directory / name)))
    # Besides the daemon and the metrics, only the reservations' endpoints, which take nothing unsealed.
    ports = {line.split()[4].rpartition(":")[2] for line in router.run("ss -Hltun").splitlines()}
    assert ports <= {"1179", "9253", "61253"}
    assert "@" not in router.run("ss -Hlx")  # an abstract socket has no permissions

    processes = [it for it in Path("/proc").glob("[0-9]*") if shares_namespace(it, router)]
    assert len(processes) == 7  # the holder, BIRD, the engine and its command, the controller and its two
    files = [
        *router.directory.rglob("*"),
        *(it / name for it in processes for name in ("cmdline", "environ")),
    ]
    files += [descriptor for it in processes for descriptor in (it / "fd").iterdir() if descriptor.is_file()]
    with inside(router):
        seen = as_stranger(lambda: b"".join(map(content, files)) + metrics())
    assert b"passgate_ready 1" in seen and b"exabgp_child" in seen and b"BGP session is up" in seen
    value = load_identity(router.directory / "state", US).new.raw
    for secret in (value, value.hex().encode(), PASSWORD.encode(), b"md5-password"):
        assert secret not in seen
    assert b"md5-password" in content(router.directory / "run/exabgp.conf")


def shares_namespace(process, router):
    with suppress(OSError):
        return (process / "ns/net").samefile(f"/proc/{router.pid}/ns/net")


def content(path):
    with suppress(OSError):
        return path.read_bytes()
    return b""


def metrics():
    with socket.create_connection((b"127.0.0.1", 9253), timeout=60) as connection:
        connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        return connection.makefile("rb").read()


@pytest.mark.lab
@pytest.mark.parametrize("place", ["engine.sock", "made/engine.sock", "given/engine.sock"])
def test_no_key_goes_to_a_user_who_took_the_engines_place(place, monkeypatch):
    def listen():
        path.parent.mkdir(exist_ok=True)
        listener.bind(str(path))
        listener.listen()

    monkeypatch.delenv("SUDO_UID", raising=False)
    with open_directory() as root, socket.socket(socket.AF_UNIX) as listener:
        path = root / place
        if given := place.startswith("given"):  # as systemd does for the engine's user
            path.parent.mkdir(0o700)
            os.chown(path.parent, NOBODY, NOBODY)
        else:
            root.chmod(0o1777)
        as_stranger(listen)
        with pytest.raises(ConnectionError, match="timed out" if given else r"another user \(uid 65534\)"):
            ControlSocket(path, timeout=0.05)


@pytest.mark.parametrize(
    ("directory", "mode", "is_open"),
    [(0o700, 0o777, False), (0o755, 0o755, False), (0o755, 0o777, True), (0o1777, 0o700, True)],
)
def test_a_switch_must_be_closed_to_others(tmp_path, directory, mode, is_open):
    (path := tmp_path / "switch.sock").touch()
    path.chmod(mode)
    tmp_path.chmod(directory)
    with pytest.raises(PermissionError, match="mode 700") if is_open else nullcontext():
        check_closed_to_others(path)


@pytest.mark.parametrize(
    ("text", "mode", "cause"),
    [
        (PASSWORD, 0o644, "others may read"),
        ("short", 0o600, "must hold"),
        (f'password "{PASSWORD}"; passive off;', 0o600, "must hold"),
    ],
)
def test_a_bad_password_file_is_named_and_not_quoted(tmp_path, text, mode, cause):
    (path := tmp_path / "password").write_text(PASSWORD + "\n")
    path.chmod(0o640)
    assert read_password(path) == PASSWORD.encode()
    path.write_text(text)
    path.chmod(mode)
    with pytest.raises(UserError, match=f"^{path}: {cause}") as raised:
        read_password(path)
    assert PASSWORD not in str(raised.value)


def test_the_shipped_controller_reads_the_password_that_bird_includes():
    assert load_config(CONFIGS / "controller.toml").bgp.password_file == Path(PASSWORD_FILE)
    assert f'\n  include "{PASSWORD_FILE}";' in SHIPPED_SESSION


def test_a_missing_password_is_refused_with_the_command_that_makes_it(tmp_path):
    path = tmp_path / "it's new/password"
    with pytest.raises(UserError, match="password is missing") as raised:
        read_password(path)
    command = str(raised.value).partition("group: ")[2]
    subprocess.run(command.replace("-g bird", f"-g {os.getegid()}"), shell=True, check=True)
    assert len(read_password(path)) == 48
