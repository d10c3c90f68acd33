"""The client against every engine's ControlSocket, and against servers that misbehave."""

import contextlib
import select
import socket
import threading
from pathlib import Path

import pytest

from passgate.dataplane.controlsocket import MAX_WRITE, ControlSocket, HandlerError
from support.waiting import wait_until
from support.workbench import connect, running, write_capture

STATE = "require(passgate); state :: PassportState(64500);"


def test_reads_and_writes(engine):
    write_capture("in.pcap", [b"a", b"b"])
    with running(engine, "source :: FromDump(in.pcap, ACTIVE false) -> c :: Counter -> Discard") as (
        _,
        control,
    ):
        assert control.read("c.count") == "0"
        control.write("source.active", "true")
        wait_until(lambda: control.read("c.count") == "2")
        control.write("c.reset")
        with connect() as second:
            assert second.read("c.count") == "0"


def test_a_client_can_find_every_element(engine):
    config = """elementclass Line { $size | input -> q :: Queue($size) -> out :: Unqueue -> output }
        source :: Idle -> line :: Line(7) -> c :: Classifier(12/0800, -); c [0], c [1] -> Discard"""
    with running(engine, config) as (_, control):
        count, *names = control.read("list").split()
        found = {name: control.read(f"{name}.class").strip() for name in names}
        assert int(count) == len(found) == 6
        assert found.items() >= {"source": "Idle", "line/q": "Queue", "line/out": "Unqueue"}.items()
        assert {"ControlSocket", "Discard"} < set(found.values())
        arguments = [control.read(f"{name}.config").strip() for name in ("line/q", "line/out", "c")]
        assert arguments == ["7", "", "12/0800, -"]


def test_the_largest_write_and_a_read_parameter(engine):
    routes = "".join(f"route 10.{n // 256}.{n % 256}.0/24 {n + 1}\n" for n in range(2000))
    with running(engine, STATE) as (_, control):
        control.write("state.routes", routes.rjust(MAX_WRITE, "\n"))
        control.write("state.commit")
        assert control.read("state.route_count") == "2000"
        assert control.read("state.lookup", "10.1.2.3").strip() == "259"


def test_a_reply_larger_than_the_socket_buffer(engine):
    with running(engine, STATE) as (_, control):
        for start in range(100_000, 130_000, 5000):
            control.write("state.keys", "".join(f"peer {asn}\n" for asn in range(start, start + 5000)))
        control.write("state.commit")
        assert len(control.read("state.peers").splitlines()) == 30_000


@pytest.mark.parametrize(
    ("method", "handler", "data", "cause"),
    [
        ("read", "absent.count", "", "(?i)no element"),
        ("read", "state.absent", "", "(?i)no .*handler"),
        ("read", "state.keys", "", "write-only"),
        ("read", "state.lookup", "nonsense", "nonsense"),
        ("write", "state.peers", "", "read-only"),
        ("write", "state.routes", "nonsense\n", "line 1"),
        ("write", "state.routes", "\n" * (MAX_WRITE + 1), "limit"),
        ("write", "state.abort 0\r\nWRITEDATA stop", "", "not a handler name"),
    ],
    ids=range(8),
)
def test_a_refusal_names_its_cause_and_keeps_the_connection(engine, method, handler, data, cause):
    with running(engine, STATE) as (_, control):
        with pytest.raises(HandlerError, match=cause):
            getattr(control, method)(handler, data)
        assert control.read("state.route_count") == "0"


def test_a_stopped_engine_is_noticed_and_leaves_no_socket(engine):
    with running(engine, STATE) as (process, control):
        control.write("stop")
        assert process.wait(20) == 0
        assert select.select([control], [], [], 0)[0]
        with pytest.raises(ConnectionError):
            control.read("state.route_count")
    assert not Path("control").exists()


def test_requests_may_come_in_pieces_or_together(engine):
    with running(engine, STATE) as (_, control), socket.socket(socket.AF_UNIX) as raw:
        raw.settimeout(20)
        raw.connect("control")
        raw.sendall(b"WRITEDATA state.routes 19\r\nroute 10.")
        assert control.read("state.route_count") == "0"  # the unfinished request holds nobody up
        raw.sendall(b"0.0.0/8 1\nwrite state.commit\nNONSENSE\nREAD state.route_count\nQUIT\n")
        with raw.makefile("rb") as replies:
            lines = replies.read().split(b"\r\n")
    assert [line[:4] for line in lines[1:-1]] == [b"200 ", b"200 ", b"501 ", b"200 ", b"DATA", b"1200"]


@pytest.mark.parametrize(
    "junk", [b"WRITEDATA state.keys 99999999999\n", b"READDATA x\n", b"x" * 140_000], ids=range(3)
)
def test_builtin_hangs_up_on_a_request_without_bounds(builtin, junk):
    with running(builtin, STATE) as (_, control), socket.socket(socket.AF_UNIX) as raw:
        raw.settimeout(20)
        raw.connect("control")
        raw.sendall(junk)
        with raw.makefile("rb") as replies:
            replies.readline()
            assert replies.readline().startswith(b"500 ")
        assert control.read("state.route_count") == "0"


def test_builtin_tells_a_client_that_it_has_too_many(builtin):
    with running(builtin, STATE) as (_, control), contextlib.ExitStack() as clients:
        greetings = []
        for _ in range(256):
            raw = clients.enter_context(socket.socket(socket.AF_UNIX))
            raw.settimeout(20)
            raw.connect("control")
            greetings.append(raw.recv(100))
        assert greetings.pop() == b"500 The socket is limited to 256 clients\r\n"
        assert set(greetings) == {b"Click::ControlSocket/1.3\r\n"}
        assert control.read("state.route_count") == "0"


@pytest.fixture
def serve():
    """Starts a server that sends the given bytes to its one client, and then stays silent."""

    def answer(replies):
        with listener.accept()[0] as connection:
            connection.sendall(replies)
            while connection.recv(4096):
                pass

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("mock")
        listener.listen()
        yield lambda replies: threading.Thread(target=answer, args=[replies], daemon=True).start()


def test_an_echoed_key_is_kept_out_of_the_message(serve):
    key = "00112233445566778899aabbccddeeff"
    serve(f"Click::ControlSocket/1.3\r\n520-Failed:\r\n520 bad word 'stamp0={key}'\r\n".encode())
    with ControlSocket("mock") as control, pytest.raises(HandlerError) as refusal:
        control.write("state.keys", f"peer 1 stamp0={key}")
    assert str(refusal.value) == "state.keys: bad word 'stamp0=...'"


@pytest.mark.parametrize("reply", [b"", b"hello\r\n", b"200 OK\r\nDATA x\r\n", b"200 OK\r\nDATA 9\r\nshort"])
def test_a_missing_or_garbled_reply_closes_the_connection(serve, reply):
    serve(b"Click::ControlSocket/1.3\r\n" + reply)
    with pytest.raises(ConnectionError, match=r"^mock: "):
        ControlSocket("mock", timeout=0.2).read("c.count")


def test_no_engine_is_a_connection_error():
    with pytest.raises(ConnectionError, match="absent: No such file"):
        ControlSocket("absent")
