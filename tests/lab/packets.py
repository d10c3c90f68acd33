"""Packets that a test makes or records with Scapy, and what becomes of them in a lab."""

import time
from contextlib import contextmanager

from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

import passgate.wire.layers  # noqa: F401 (teaches Scapy the shim)
from lab import tools
from lab.helpers import PATIENCE, PORT, eventually, ping
from passgate.lab.traffic import numbered

COUNT = 5
LOWER_EFFORT = 1


def header(source, destination):
    return (IPv6 if ":" in source else IP)(src=source, dst=destination)


def datagram(source, destination):
    return header(source, destination) / UDP(sport=PORT, dport=PORT) / numbered.MARK


def dscps(packets):
    return [(packet.tos if packet.version == 4 else packet.tc) >> 2 for packet in packets]


def ethernet(lab, node, peer):
    return lab.run(node, "cat", f"/sys/class/net/to-{peer}/address").strip()


def inject(lab, node, peer, packets, **addresses):
    """Sends IP packets over one link, past the node's own routes."""
    link = Ether(**{"src": ethernet(lab, node, peer), "dst": ethernet(lab, peer, node)} | addresses)
    frames = [bytes(link / packet).hex() for packet in packets]
    lab.job(node, tools.inject, seconds=PATIENCE, device=f"to-{peer}", frames=frames).wait()


def send(lab, sender, receiver, family):
    """Sends COUNT marked datagrams from an ordinary socket."""
    flow = {"targets": [lab.address(receiver, family)], "port": PORT, "size": 32, "per_second": 1000}
    job = lab.job(sender, numbered.send, seconds=PATIENCE, count=COUNT, **flow)
    job.cue(time.monotonic())
    assert job.wait() == COUNT


@contextmanager
def recording(lab, node, peer, *, behind):
    """A list that, after the block, holds the marked datagrams on the node's link.

    `behind` is a node and an address. Its ping follows the datagrams, so that none is still on its way.
    """
    packets = []
    with lab.job(node, tools.record, seconds=PATIENCE, device=f"to-{peer}") as recorder:
        yield packets
        eventually(lambda: ping(lab, *behind, 2))
        frames = [Ether(bytes.fromhex(frame)).payload for frame in recorder.stop()]
    # An ICMP error that quotes a datagram has its mark too.
    packets += [packet for packet in frames if UDP in packet]


def arriving(lab, host, sender, family):
    """`recording` at a host."""
    router = lab.layout.node(host).ports[0].far.node.name
    return recording(lab, host, router, behind=(sender, lab.address(host, family)))
