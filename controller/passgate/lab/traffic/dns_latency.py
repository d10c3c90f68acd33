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

Timed = list[tuple[bytes, int]]
"""Each reply, and the nanoseconds that it took."""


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

    def signed(client: socket.socket, messages: list[bytes]) -> Timed:
        # Work between two lookups would let the routers go idle and cold, in this case alone.
        sealed = [sign(message) for message in messages]
        timed = _plain(client, [message for message, _ in sealed])
        return [(check_response(reply, *it), spent) for (reply, spent), it in zip(timed, sealed, strict=True)]

    ways: dict[str, Callable[[socket.socket, list[bytes]], Timed]] = {
        "plain": _plain,
        "signed": signed,
        "retried": _retried,
    }
    times: dict[str, list[list[int]]] = {name: [] for name in cases}
    with ExitStack() as stack:
        clients = {}
        for name, (_, server) in cases.items():
            clients[name] = stack.enter_context(open_socket(server, socket.SOCK_DGRAM))
            clients[name].settimeout(PATIENCE_SECONDS)
            clients[name].connect((server, PORT))
        control.ready()
        for turn in range(rounds):
            asked = [query(turn * lookups + number, f"n{number}.{suffix}", "A") for number in range(lookups)]
            for name in list(cases)[:: -1 if turn % 2 else 1]:
                if not control.running:
                    raise TimeoutError("the lookups took too long")
                timed = ways[cases[name][0]](clients[name], asked)
                if not all(
                    is_right(it[0], message, address) for it, message in zip(timed, asked, strict=False)
                ):
                    raise ValueError(f"{name} got a wrong answer")
                times[name].append([spent for _, spent in timed])
    return times


def _plain(client: socket.socket, messages: list[bytes]) -> Timed:
    timed = []
    for message in messages:
        started = time.perf_counter_ns()
        client.send(message)
        timed.append((client.recv(MAX_DATAGRAM), time.perf_counter_ns() - started))
    return timed


def _retried(client: socket.socket, messages: list[bytes]) -> Timed:
    """Asks only the first, because the guard limits how often it sends one network to TCP."""
    started = time.perf_counter_ns()
    [(reply, _)] = _plain(client, messages[:1])
    if not reply[2] & _TRUNCATED:
        raise ValueError("a query without the option got past the guard")
    with socket.create_connection(client.getpeername()[:2], PATIENCE_SECONDS) as stream:
        stream.sendall(len(messages[0]).to_bytes(2) + messages[0])
        with stream.makefile("rb") as replies:
            return [(replies.read(int.from_bytes(replies.read(2))), time.perf_counter_ns() - started)]
