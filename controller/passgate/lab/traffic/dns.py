"""DNS tools: an honest client, an eavesdropper, a spoofing attacker and its victim."""

import random
import select
import socket
import struct
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from ipaddress import ip_address
from pathlib import Path

from passgate.lab.traffic.control import (
    ETH_P_ALL,
    POLL_SECONDS,
    SO_RCVBUFFORCE,
    Control,
    open_socket,
    sleep_until,
)
from passgate.lab.traffic.udp import MAX_DATAGRAM, TRANSPARENT

PORT = 53
TYPES = {"A": 1, "TXT": 16}
IP_AND_UDP_BYTES = {socket.AF_INET: 28, socket.AF_INET6: 48}

_UDP_IN = {0x0800: (9, 20), 0x86DD: (6, 40)}  # where IP names its payload, and where that starts


def query(number: int, name: str, kind: str, udp_size: int = 1232) -> bytes:
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    header = struct.pack("!6H", number % 2**16, 0, 1, 0, 0, 1)
    return header + labels + struct.pack("!BHHBHHIH", 0, TYPES[kind], 1, 0, 41, udp_size, 0, 0)


def signer(server: str, key_servers: list[str], trust: str) -> Callable[[bytes], tuple[bytes, bytes]]:
    """Signs with this host's own key for the server. Returns the query and the key."""
    from passgate.piskes.client import KeyClient, Wanted  # slow, and few tools need it
    from passgate.wire.piskes.dns import sign_query
    from passgate.wire.piskes.hierarchy import DNS

    keys, wanted = KeyClient(key_servers, Path(trust)), Wanted.to_host(ip_address(server), DNS)
    keys.get(wanted)

    def sign(message: bytes) -> tuple[bytes, bytes]:
        grant = keys.get(wanted, now := time.time())
        return sign_query(message, grant.key.raw, grant.local_as, int(now * 1000)), grant.key.raw

    return sign


def resolve(
    control: Control, *, server: str, suffix: str, address: str, per_second: int, count: int, patience: float
) -> list[tuple[float, float | None]]:
    """Asks once for each of so many names under `suffix`, which all have `address`, on a fixed schedule.

    Returns when each query left, and how long its right answer took, if one came.
    """
    queries = [query(number, f"n{number}.{suffix}", "A") for number in range(count)]
    left: list[float] = []
    delays: dict[int, float] = {}
    with open_socket(server, socket.SOCK_DGRAM) as client:
        control.ready()
        start = control.wait_for_cue()
        while control.running and len(delays) < count:
            due = start + len(left) / per_second if len(left) < count else left[-1] + patience
            if select.select([client], [], [], min(POLL_SECONDS, max(0, due - time.monotonic())))[0]:
                reply = client.recv(MAX_DATAGRAM)
                number = int.from_bytes(reply[:2])
                if number < len(left) and is_right(reply, queries[number], address):
                    delays.setdefault(number, time.monotonic() - left[number])
            elif time.monotonic() >= due:
                if len(left) == count:
                    break
                left.append(time.monotonic())
                client.sendto(queries[len(left) - 1], (server, PORT))
    return [(moment, delays.get(number)) for number, moment in enumerate(left)]


def is_right(reply: bytes, asked: bytes, address: str) -> bool:
    """Whether it has the query's ID and question, no error, and then the one A record."""
    end = len(asked) - 11
    return (
        (reply[:2], reply[12:end]) == (asked[:2], asked[12:end])
        and reply[3] & 0x0F == 0
        and reply[end + 12 : end + 16] == socket.inet_aton(address)
    )


def overhear(control: Control, *, device: str) -> str | None:
    """The first DNS query to cross the device, in hex."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0) as tap:
        tap.bind((device, ETH_P_ALL))
        tap.settimeout(POLL_SECONDS)
        control.ready()
        while control.running:
            with suppress(TimeoutError):
                packet, (_, ethertype, *_) = tap.recvfrom(MAX_DATAGRAM)
                if ethertype in _UDP_IN:
                    protocol, udp = _UDP_IN[ethertype]
                    if packet[protocol] == socket.IPPROTO_UDP and packet[udp + 2 : udp + 4] == PORT.to_bytes(
                        2
                    ):
                        return packet[udp + 8 :].hex()
    return None


def spoof(
    control: Control,
    *,
    victim: str,
    server: str,
    bursts: list[tuple[str, int, float]],
    name: str,
    overheard: str,
    per_second: int,
    count: int,
    keys: tuple[str, list[str], str],
    seed: int,
) -> list[list[tuple[float, int]]]:
    """Each burst is a kind of query, the victim's port, and its start. Returns each packet's time and size.

    A `plain` query asks for the TXT record of `name`. A `forged` one is that, signed with the attacker's own
    valid key, which `signer` gets from `keys`. A `replayed` one is a copy of `overheard`.
    """
    sign, dice = signer(*keys), random.Random(seed)
    makers: dict[str, Callable[[int], bytes]] = {
        "plain": lambda number: query(number, name, "TXT", 4096),
        "forged": lambda number: sign(query(number, name, "TXT", 4096))[0],
        "replayed": lambda _: bytes.fromhex(overheard),
    }
    control.ready()
    start = control.wait_for_cue()
    records: list[list[tuple[float, int]]] = []
    for kind, port, offset in bursts:
        records.append([])
        with open_socket(victim, socket.SOCK_DGRAM) as sender:
            sender.setsockopt(*TRANSPARENT[sender.family], 1)
            sender.bind((victim, port))
            # A Poisson process, given its number of events.
            for number, due in enumerate(sorted(dice.uniform(0, count / per_second) for _ in range(count))):
                if not control.running:
                    break
                sleep_until(start + offset + due)
                size = sender.sendto(makers[kind](number), (server, PORT))
                records[-1].append((time.monotonic(), size + IP_AND_UDP_BYTES[sender.family]))
    return records


def suffer(control: Control, *, address: str, ports: list[int]) -> list[list[tuple[float, int]]]:
    """For each port, the time and size of each datagram. One that came in fragments counts one IP header."""
    with ExitStack() as stack:
        records: dict[socket.socket, list[tuple[float, int]]] = {}
        for port in ports:
            sink = stack.enter_context(open_socket(address, socket.SOCK_DGRAM))
            sink.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20)
            sink.bind((address, port))
            records[sink] = []
        control.ready()
        while (ready := select.select(records, [], [], POLL_SECONDS)[0]) or control.running:
            for sink in ready:
                size = len(sink.recv(MAX_DATAGRAM)) + IP_AND_UDP_BYTES[sink.family]
                records[sink].append((time.monotonic(), size))
    return list(records.values())
