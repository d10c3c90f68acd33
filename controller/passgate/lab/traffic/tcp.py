"""Stream tools: timed file transfers, and a bulk flow that finds what a path can carry."""

import hashlib
import random
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from passgate.lab.traffic.control import POLL_SECONDS, Control, open_socket, sleep_until

# Every kernel has Reno, and machines differ in their default.
CONGESTION_CONTROL = "reno"
CHUNK = 1 << 16
RESET_ON_CLOSE = (socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def receive_files(control: Control, *, address: str, port: int, patience: float) -> None:
    """Reads each connection to its end, and answers with the SHA-256 of what arrived."""
    with open_socket(address, socket.SOCK_STREAM) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind((address, port))
        server.listen(1024)
        control.ready()
        while control.running:
            with suppress(TimeoutError):
                threading.Thread(target=_receive, args=[server.accept()[0], patience], daemon=True).start()


def _receive(connection: socket.socket, patience: float) -> None:
    with connection, suppress(OSError):
        connection.settimeout(patience)
        digest = hashlib.sha256()
        while chunk := connection.recv(CHUNK):
            digest.update(chunk)
        connection.sendall(digest.digest())


def send_files(
    control: Control, *, target: str, port: int, size: int, offsets: list[float], abort: float, seed: int = 0
) -> list[float | None]:
    """Starts a transfer so many seconds after the cue, whether or not the last has ended.

    Returns the seconds from each start to the receiver's proof of the whole file, or None for a failure.
    """
    content = random.Random(seed).randbytes(size)
    control.ready()
    cue = control.wait_for_cue()
    with ThreadPoolExecutor(len(offsets)) as pool:
        transfers = []
        for offset in offsets:
            if not control.running:
                break
            sleep_until(cue + offset)
            transfers.append(pool.submit(_transfer, target, port, content, abort))
        return [transfer.result() for transfer in transfers]


def _transfer(target: str, port: int, content: bytes, abort: float) -> float | None:
    expected = hashlib.sha256(content).digest()
    started = time.monotonic()

    def remaining() -> float:
        return max(started + abort - time.monotonic(), 1e-6)

    with _client(target) as client, suppress(OSError):
        client.settimeout(remaining())
        client.connect((target, port))
        client.settimeout(remaining())
        client.sendall(content)
        client.shutdown(socket.SHUT_WR)
        client.settimeout(remaining())
        if client.recv(len(expected)) == expected:
            return min(time.monotonic() - started, abort)
    return None


def send_bulk(control: Control, *, target: str, port: int) -> None:
    """Sends as fast as TCP will go."""
    with _client(target) as client:
        client.settimeout(5)
        client.connect((target, port))
        client.settimeout(POLL_SECONDS)
        control.ready()
        while control.running:
            with suppress(TimeoutError):
                client.send(bytes(CHUNK))


def _client(target: str) -> socket.socket:
    client = open_socket(target, socket.SOCK_STREAM)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, CONGESTION_CONTROL.encode())
    # An aborted transfer must stop competing at once, not go on retransmitting into the next measurement.
    client.setsockopt(*RESET_ON_CLOSE)
    return client
