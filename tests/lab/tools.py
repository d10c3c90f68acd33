"""Tools that only tests run in a lab's nodes, by `Lab.job`. They use the standard library alone."""

import socket
import struct
import time
from contextlib import suppress
from ipaddress import ip_address, ip_network

from passgate.lab.traffic.control import ETH_P_ALL, POLL_SECONDS
from passgate.lab.traffic.numbered import MARK
from passgate.lab.traffic.udp import MAX_DATAGRAM

OPEN, UPDATE, KEEPALIVE = 1, 2, 4
WELL_KNOWN = 0x40
ETH_P_IP = 0x0800


def record(control, *, device):
    """The marked frames that cross a device, in hexadecimal, including those still waiting at the stop."""
    frames = []
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire, suppress(BlockingIOError):
        wire.bind((device, ETH_P_ALL))
        wire.settimeout(POLL_SECONDS)
        control.ready()
        while True:
            if not control.running:
                wire.setblocking(False)
            with suppress(TimeoutError):
                if MARK in (frame := wire.recv(MAX_DATAGRAM)):
                    frames.append(frame.hex())
    return frames


def collect(control, *, device, last, count):
    """The marked UDP frames that arrive, in hexadecimal, until `count` of them have ended with `last`."""
    frames = []
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind((device, ETH_P_ALL))
        wire.settimeout(POLL_SECONDS)
        control.ready()
        while count and control.running:
            with suppress(TimeoutError):
                frame, (_, kind, direction, *_) = wire.recvfrom(MAX_DATAGRAM)
                protocol = frame[23] if kind == ETH_P_IP else frame[20]
                if MARK in frame and direction == socket.PACKET_HOST and protocol == socket.IPPROTO_UDP:
                    frames.append(frame.hex())
                    count -= frame.endswith(last.encode())
    return frames


def inject(control, *, device, frames):
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind((device, 0))
        control.ready()
        for frame in frames:
            wire.send(bytes.fromhex(frame))


def announce(control, *, number, neighbor, routes):
    """Holds an eBGP session, and announces each IPv4 prefix with further attributes, in hexadecimal.

    Returns whether the session lasted until the stop.
    """
    with _session(control, number, neighbor) as session:
        ours = ip_address(session.getsockname()[0]).packed
        for prefix, further in routes.items():
            network = ip_network(prefix)
            # ORIGIN, AS_PATH and NEXT_HOP.
            values = {1: b"\0", 2: struct.pack("!BBI", 2, 1, number), 3: ours}
            attributes = b"".join(bytes([WELL_KNOWN, code, len(it)]) + it for code, it in values.items())
            attributes += bytes.fromhex(further)
            reached = (
                bytes([network.prefixlen]) + network.network_address.packed[: (network.prefixlen + 7) // 8]
            )
            _send(session, UPDATE, struct.pack("!HH", 0, len(attributes)) + attributes + reached)
        control.ready()
        session.settimeout(POLL_SECONDS)
        while control.running:
            with suppress(TimeoutError):
                if not session.recv(MAX_DATAGRAM):
                    return False
    return True


def _session(control, number, neighbor):
    """Tries until the neighbour has got over its last session. A hold time of 0 needs no keepalives."""
    while control.running:
        session = socket.socket()
        session.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 255)
        session.settimeout(5)
        with suppress(OSError):
            session.connect((neighbor, 179))
            ipv4_unicast, four_byte_numbers = (
                struct.pack("!BBHH", 1, 4, 1, 1),
                struct.pack("!BBI", 65, 4, number),
            )
            options = bytes([2, 12]) + ipv4_unicast + four_byte_numbers
            identifier = ip_address(session.getsockname()[0]).packed
            _send(session, OPEN, struct.pack("!BHH4sB", 4, number, 0, identifier, len(options)) + options)
            if _receive(session) == OPEN:
                _send(session, KEEPALIVE, b"")
                if _receive(session) == KEEPALIVE:
                    return session
        session.close()
        time.sleep(POLL_SECONDS)
    raise TimeoutError("the neighbour took no session")


def _send(session, kind, body):
    session.sendall(b"\xff" * 16 + struct.pack("!HB", 19 + len(body), kind) + body)


def _receive(session):
    """The next message's type, or None at the end."""
    message, length = b"", 19
    while len(message) < length:
        if not (more := session.recv(length - len(message))):
            return None
        message += more
        if len(message) >= 19:
            length = int.from_bytes(message[16:18])
    return message[18]
