"""The adoptability model's answer to "can M spoof S at D?", against real packets."""

import itertools
from contextlib import ExitStack

import pytest
from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether

from lab import tools
from lab.helpers import PATIENCE, PORT, monitoring, parse_topology
from lab.packets import LOWER_EFFORT, dscps, header, inject
from passgate.analysis.as_arrays import AsArrays
from passgate.analysis.as_graph import AsGraph
from passgate.lab.launch import running_lab
from passgate.lab.traffic.numbered import MARK
from support.engines import ENGINES, engine_or_skip
from support.spoofing import can_spoof

pytestmark = pytest.mark.lab

# Providers stand above their customers. No route is a tie, which BIRD would break in its own way.
#
#        0 ------- 1*         * upgraded
#       / \       / \
#      2*  `- 3 -'   4        4 and 5 are peers, like 0 and 1
#      |      |
#      5      6*
ASES = range(7)
UPGRADED = {1, 2, 6}
TRANSIT = [(0, 2), (0, 3), (1, 3), (1, 4), (2, 5), (3, 6)]
PEERING = [(0, 1), (4, 5)]
LEGACY = [it for it in ASES if it not in UPGRADED]
TRIPLES = [(m, s, d) for m, s, d in itertools.product(LEGACY, ASES, ASES) if m != s]
FAMILIES = (4, 6)
LAST = "last"


@pytest.fixture(scope="module", params=ENGINES)
def lab(request):
    text = "version = 1\nipv6 = true\n"
    for it in ASES:
        text += f'[[as]]\nnumber = {64500 + it}\nrouters = ["R{it}"]\nhosts = {{ H{it} = "R{it}" }}\n'
        text += "upgraded = true\n" * (it in UPGRADED)
    for one, other in TRANSIT + PEERING:
        text += f'[[link]]\nends = ["R{one}", "R{other}"]\n'
        text += f'provider = "R{one}"\n' * ((one, other) in TRANSIT)
    with running_lab(parse_topology(text).with_engine(engine_or_skip(request.param).name)) as lab:
        yield lab


def modelled():
    graph = AsGraph()
    for link in TRANSIT:
        graph.add_transit(*link)
    for link in PEERING:
        graph.add_peering(*link)
    return {triple for triple in TRIPLES if can_spoof(AsArrays.of(graph), triple, UPGRADED)}


def attack(lab):
    """For each family, the DSCP with which each triple's packet reached D's host, if it did."""
    address = {(it, family): lab.address(f"H{it}", family) for it in ASES for family in FAMILIES}
    owner = {text: it for (it, _), text in address.items()}

    def datagram(m, s, d, family, ending=""):
        ends = header(address[s, family], address[d, family])
        return ends / UDP(sport=PORT + m, dport=PORT) / (MARK + ending.encode())

    with ExitStack() as stack:
        until = {"seconds": 4 * PATIENCE, "last": LAST, "count": len(LEGACY) * len(FAMILIES)}
        sinks = [
            stack.enter_context(lab.job(f"H{d}", tools.collect, device=f"to-R{d}", **until)) for d in ASES
        ]
        for m in LEGACY:
            spoofed = [datagram(*it, family) for it in TRIPLES if it[0] == m for family in FAMILIES]
            # Honest ones follow them through the same queues, so that none is still on its way.
            honest = [datagram(m, m, d, family, LAST) for d in ASES for family in FAMILIES]
            inject(lab, f"H{m}", f"R{m}", spoofed + honest)
        packets = [Ether(bytes.fromhex(frame)).payload for sink in sinks for frame in sink.wait()]

    arrived = {family: {} for family in FAMILIES}
    for packet, dscp in zip(packets, dscps(packets), strict=True):
        arrived[packet.version][packet.sport - PORT, owner[packet.src], owner[packet.dst]] = dscp
    for found in arrived.values():
        assert {found.pop((m, m, d)) for m in LEGACY for d in ASES} == {0}
    return arrived.values()


def test_packets_arrive_unmarked_for_exactly_the_triples_that_the_model_names(lab):
    expected = modelled()
    for arrived in attack(lab):
        assert {triple for triple, dscp in arrived.items() if dscp == 0} == expected
        # An upgraded source meets all three fates: spoofed, demoted and dropped.
        assert {arrived.get(it) for it in TRIPLES if it[1] in UPGRADED} == {0, LOWER_EFFORT, None}


def test_without_enforcement_every_packet_arrives(lab):
    with monitoring(lab, *(f"R{it}" for it in UPGRADED)):
        for arrived in attack(lab):
            assert set(arrived) == set(TRIPLES)
