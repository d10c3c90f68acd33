import socket
from ipaddress import ip_address

import pytest

from control.feed import Tables, announcement, attribute, withdrawal
from passgate.control.probes import PAYLOAD, PROBES_ONCE_CONFIRMED, Prober, send_datagram


def peer(asn, endpoint=None):
    return announcement(f"10.{asn}.0.0/16", [asn], attribute(asn, endpoint=endpoint or f"10.{asn}.0.1"))


class Probing:
    """A prober under simulated time, whose datagrams go into a list."""

    def __init__(self, *updates, per_second=100):
        self.tables = tables = Tables().session(*updates)
        self.sent, self.now = [], 1.0
        sources = [ip_address("10.1.0.1")]
        self.prober = Prober(tables.keys, tables.routes, sources, per_second, self.send, tables.counters)
        self.prober.start([peer.asn for peer in tables.keys.take_all()], self.now)

    def send(self, source, destination):
        self.sent.append((self.now, str(source), str(destination)))

    def run(self, seconds):
        self.sent = []
        for _ in range(seconds * 16):
            self.prober.tick(self.now)
            self.now += 1 / 16
        return self.sent


def test_probes_back_off():
    sent = Probing(peer(7)).run(10)
    assert sent == [(when, "10.1.0.1", "10.7.0.1") for when in (1, 1.25, 1.75, 2.75, 4.75, 8.75)]


def test_a_few_more_follow_confirmation_and_then_none():
    probing = Probing(peer(7))
    probing.run(20)
    probing.prober.start(probing.tables.keys.confirm({7}), probing.now)
    assert len(probing.run(200)) == PROBES_ONCE_CONFIRMED


def test_probes_are_paced_and_reach_everyone():
    sent = Probing(*map(peer, range(2, 102)), per_second=40).run(3)
    assert len(sent) <= 3 * 40 + 4
    assert len({destination for _, _, destination in sent}) == 100


@pytest.mark.parametrize("endpoint", ["10.8.0.1", "10.1.0.9", "10.7.5.1", "10.99.0.1"])
def test_an_endpoint_outside_the_peers_own_routes_is_not_probed(endpoint):
    probing = Probing(
        peer(7, endpoint), announcement("10.8.0.0/16", [8]), announcement("10.7.5.0/24", [7, 9])
    )
    assert probing.run(1) == []
    assert probing.tables.counters["probes_without_endpoint"] > 0


def test_none_go_to_a_forgotten_peer_or_when_switched_off():
    probing = Probing(peer(7))
    probing.tables.feed(withdrawal("10.7.0.0/16")).rib.tick(1000)
    assert probing.run(1) == []
    assert Probing(peer(7), per_second=0).run(1) == []


def test_the_datagram_comes_from_our_endpoint():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(10)
        send_datagram(ip_address("127.0.0.3"), ip_address("127.0.0.1"), receiver.getsockname()[1])
        payload, (source, _) = receiver.recvfrom(100)
    assert (payload, source) == (PAYLOAD, "127.0.0.3")
