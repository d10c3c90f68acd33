"""Times DNS lookups, one at a time, in several ways by turns."""

import socket
import time
from collections.abc import Callable
from contextlib import ExitStack

from passgate.lab.traffic.control import Control, open_socket
from passgate.lab.traffic.dns import PORT, is_right, query, signer
from passgate.lab.traffic.udp import MAX_DATAGRAM
from passgate.wire.piskes.dns import check_response

PATIENCE_SECONDS = 10
_TRUNCATED = 0x02


def time_lookups(
    control: Control,
    *,
    cases: dict[str, tuple[str, str]],
    keys: tuple[str, list[str], str],
    suffix: str,
    address: str,
    rounds: int,
    lookups: int,
) -> dict[str, list[list[int]]]:
    """Each case is a way and a server. Returns nanoseconds by case and round, and fails on a wrong answer.

    `plain` is one exchange over UDP, and so is `signed`, whose signing and checking are not timed.
    `retried` is a plain query that must come back truncated, and then the same over TCP.
    """
    sign = signer(*keys)

    def exchange(client: socket.socket, message: bytes) -> tuple[bytes, int]:
        started = time.perf_counter_ns()
        client.send(message)
        return client.recv(MAX_DATAGRAM), time.perf_counter_ns() - started

    def signed(client: socket.socket, message: bytes) -> tuple[bytes, int]:
        sealed, key = sign(message)
        reply, spent = exchange(client, sealed)
        return check_response(reply, sealed, key), spent

    def retried(client: socket.socket, message: bytes) -> tuple[bytes, int]:
        started = time.perf_counter_ns()
        if not exchange(client, message)[0][2] & _TRUNCATED:
            raise ValueError("a query without the option got past the guard")
        with socket.create_connection(client.getpeername()[:2], PATIENCE_SECONDS) as stream:
            stream.sendall(len(message).to_bytes(2) + message)
            with stream.makefile("rb") as replies:
                return replies.read(int.from_bytes(replies.read(2))), time.perf_counter_ns() - started

    ways: dict[str, Callable[[socket.socket, bytes], tuple[bytes, int]]] = {
        "plain": exchange,
        "signed": signed,
        "retried": retried,
    }
    times: dict[str, list[list[int]]] = {name: [[] for _ in range(rounds)] for name in cases}
    with ExitStack() as stack:
        clients = {
            name: stack.enter_context(open_socket(it[1], socket.SOCK_DGRAM)) for name, it in cases.items()
        }
        for name, client in clients.items():
            client.settimeout(PATIENCE_SECONDS)
            client.connect((cases[name][1], PORT))
        control.ready()
        for turn in range(rounds):
            for name in list(cases)[:: -1 if turn % 2 else 1]:
                way = cases[name][0]
                # The guard limits how often it sends one network to TCP.
                for number in range(1 if way == "retried" else lookups):
                    if not control.running:
                        raise TimeoutError("the lookups took too long")
                    asked = query(turn * lookups + number, f"n{number}.{suffix}", "A")
                    reply, spent = ways[way](clients[name], asked)
                    if not is_right(reply, asked, address):
                        raise ValueError(f"{name} got a wrong answer")
                    times[name][turn].append(spent)
    return times
