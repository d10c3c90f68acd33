"""The server's end of a TLS connection, against the standard library's client."""

import asyncio
import random
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from passgate.control.piskes.link import Link, TooLongError
from passgate.control.piskes.listener import tls_context
from passgate.piskes import authority
from passgate.wire.piskes.requests import Endpoint

PATIENCE = 60


@pytest.fixture
def converse(tmp_path):
    """Runs a coroutine on the server's link and a function on the client's socket, and gives both results."""
    authority.create_ca(tmp_path / "ca")
    authority.issue(tmp_path / "ca", tmp_path / "as", 1, ["127.0.0.0/8"], [Endpoint.parse("127.0.0.1")])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(tmp_path / "ca/ca.pem")

    def client(address, act):
        plain = socket.create_connection(address, PATIENCE)
        with context.wrap_socket(plain, server_hostname=address[0]) as secured:
            return act(secured)

    async def server(accepted, act):
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        accepted.setblocking(False)
        with closing(Link(accepted, tls_context(tmp_path / "as"))) as link:
            await link.shake_hands()
            return await asyncio.wait_for(act(link), PATIENCE)

    def run(on_server, on_client):
        with socket.create_server(("127.0.0.1", 0)) as door, ThreadPoolExecutor(1) as pool:
            door.settimeout(PATIENCE)
            theirs = pool.submit(client, door.getsockname(), on_client)
            return asyncio.run(server(door.accept()[0], on_server)), theirs.result()

    return run


@pytest.mark.parametrize("piece", [7, 1 << 20])
def test_lines_up_to_the_limit_come_whole_however_they_are_cut(converse, piece):
    lines = [b"a", b"", b"b" * 5000, b"c" * 4999, b"d"]
    sent = b"\n".join([*lines, b"e" * 5001, b""])

    async def read(link):
        found = [await link.read_line(5000) for _ in lines]
        with pytest.raises(TooLongError):
            await link.read_line(5000)
        assert await link.read_line(5001) == b"e" * 5001
        with pytest.raises(ConnectionResetError):
            await link.read_line(5000)
        return found

    def write(secured):
        for at in range(0, len(sent), piece):
            secured.sendall(sent[at : at + piece])

    assert converse(read, write)[0] == lines


def test_an_answer_of_many_records_and_socket_buffers_arrives_whole(converse):
    answer = random.Random(1).randbytes(1 << 20)

    def read(secured):
        with secured.makefile("rb") as stream:
            return stream.read()

    assert converse(lambda link: link.write(answer), read)[1] == answer
