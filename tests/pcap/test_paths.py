"""Captures travel along a path of real elements, on every engine."""

from collections import Counter
from ipaddress import ip_network

import pytest
from scapy.layers.l2 import ARP

from passgate.dataplane.pcap.path import CapturePath, first_nonce
from passgate.dataplane.pcap.run import process
from passgate.wire import model
from pcap.captures import (
    cooked,
    cooked_v2,
    frames_in,
    interface,
    loopback,
    packet,
    pcap,
    raw,
    read_back,
    section,
)
from support.engines import ENGINES, engine_or_skip
from vectors.packets import QINQ, SENDER, edit, fragment, frame, udp

ROUTABLE = [
    udp(4),
    udp(6),
    udp(4, "192.168.1.2", "203.0.113.9", flags=0, options=True, link=QINQ) + b"padding",
    udp(6, "fd00::1", "2001:db8::1", options=True, size=9000),
    fragment(4, data=1480),
    fragment(6, offset=8),
]
SKIPPED = [
    frame(ARP(hwsrc=SENDER, psrc="10.0.0.1", pdst="10.0.0.2")),
    udp(4, "10.0.0.1", "224.0.0.251", chksum=0xBAD),
    udp(6, "fe80::1", "fe80::2"),
    udp(4)[:50],
    udp(4, len=0),
    b"runt",
]
# Interleaved, and long enough to span an engine's batches.
MIXED = [data for pair in zip(ROUTABLE, SKIPPED, strict=True) for data in pair] * 20
COUNT = len(MIXED) // 2


class Trip:
    """A capture on its way: each step reads what the last one wrote."""

    def __init__(self, engine, directory, path, capture):
        self.engine, self.path = engine, CapturePath.parse(path)
        self.first = self.file = directory / "a capture's $name.pcap"
        self.file.write_bytes(capture)

    def step(self, at=None, seed=1):
        """The verdicts that occurred."""
        output = self.file.with_stem(self.file.stem + "+")
        position = self.path.position(str(at)) if at else 0
        self.report = process(self.engine, self.file, output, self.path, position, seed)
        self.file = output
        assert sum(self.report.verdicts.values()) == self.report.packets
        return dict(+Counter(self.report.verdicts))

    def round(self):
        return [self.step(at) for at in (None, 2, 3)][-1]


@pytest.fixture(params=ENGINES)
def trip(request, tmp_path):
    engine = engine_or_skip(request.param)
    return lambda path="1,2,3", capture=None: Trip(engine, tmp_path, path, capture or pcap(MIXED))


@pytest.mark.parametrize(
    ("path", "stops"),
    [
        ("1,2", [2]),
        ("1,2,3", [2, 3]),
        ("1,~9,2,2,3,4200000000", [2, 3, 4200000000]),
        ("1,2,~3", [2]),
        ("1,2,~9,3,~8,~7", [2, 3]),
        ("1,2,3,2,4", [2, 3, "2:2", 4]),
        ("1,2,~3,2,~4", [2]),
    ],
)
def test_packets_come_out_as_they_went_in(trip, path, stops):
    trip = trip(path)
    assert trip.step() == {"stamped": COUNT, "skipped": COUNT}
    assert frames_in(trip.file)[1::2] == MIXED[1::2]
    for at in stops:
        assert not set(frames_in(trip.file)) & set(ROUTABLE)
        assert trip.step(at) == {"verified": COUNT, "skipped": COUNT}
    assert read_back(trip.file) == read_back(trip.first)


@pytest.mark.parametrize("path", ["1,2,3", "1,2,3,~4"])
def test_stamps_are_the_models(trip, path):
    trip = trip(path, pcap(ROUTABLE))
    trip.step(seed=7)
    routes = {ip_network(str(route.prefix)): model.Route(route.path) for route in trip.path.routes(0)}
    peers = {p.asn: model.Peer(0, p.stamp, p.verify, p.endpoints) for p in trip.path.peers(0, 7)}
    state = model.State(1, model.RouteTable(routes), peers, counter=first_nonce(7), source_as=1)
    assert frames_in(trip.file) == [model.stamp(data, state, 65535).emitted[0][1] for data in ROUTABLE]


def test_a_wrong_seed_is_demoted_in_transit_and_dropped_at_the_end(trip):
    trip = trip()
    trip.step(seed=2)
    assert trip.step(2) == {"demoted": COUNT, "skipped": COUNT}
    assert trip.step(3) == {"dropped": COUNT, "skipped": COUNT}
    assert frames_in(trip.file) == MIXED[1::2]


def test_a_wrong_previous_as_is_demoted_and_still_delivered(trip):
    trip = trip("1,~8,2,3", pcap([udp(4), udp(6)]))
    trip.step()
    trip.path = CapturePath.parse("1,~9,2,3")
    assert [trip.step(2), trip.step(3)] == [{"demoted": 2}] * 2
    assert frames_in(trip.file) == [udp(4, tos=4), udp(6, tos=4)]


def test_a_changed_field_is_demoted_in_transit_and_dropped_at_the_end(trip):
    trip = trip(capture=pcap(ROUTABLE))
    trip.step()
    trip.file.write_bytes(pcap([edit(data, "shim", 7) for data in frames_in(trip.file)]))
    assert [trip.step(2), trip.step(3)] == [{"demoted": len(ROUTABLE)}, {"dropped": len(ROUTABLE)}]


@pytest.mark.parametrize(
    ("path", "stamp", "verify"),
    [("1,2,3", False, "dropped"), ("1,2,~3", False, "demoted"), ("~1,2,3", True, "legacy")],
)
def test_unstamped_packets(trip, path, stamp, verify):
    trip = trip(path, pcap(ROUTABLE))
    if stamp:
        assert trip.step() == {"legacy": len(ROUTABLE)}
    assert trip.step(2) == {verify: len(ROUTABLE)}


def test_stamping_twice_changes_nothing(trip):
    trip = trip(capture=pcap(ROUTABLE))
    trip.step()
    once = trip.file.read_bytes()
    assert (trip.step(), trip.report.reasons) == ({"skipped": len(ROUTABLE)}, {"has_shim": len(ROUTABLE)})
    assert trip.file.read_bytes() == once


def test_wrong_checksums_are_mended_and_counted(trip):
    trip = trip(capture=pcap([udp(4, chksum=0), udp(4)]))
    trip.step()
    assert trip.report.reasons == {"checksum_mended": 1, "shim": 2}
    trip.step(3)
    assert frames_in(trip.file) == [udp(4)] * 2


@pytest.mark.parametrize(
    ("link_type", "convert"),
    [
        (113, cooked),
        (276, cooked_v2),
        (101, raw),
        (12, raw),
        (0, loopback("little", 30)),
        (0, loopback("big", 28)),
        (108, loopback("big", 24)),
    ],
)
def test_the_link_type_and_headers_are_kept(trip, link_type, convert):
    frames = [*map(convert, (udp(4), fragment(6), udp(6, "::1"))), b"\xff"]
    trip = trip(capture=pcap(frames, link_type, ">", nanoseconds=True))
    assert trip.round() == {"verified": 2, "skipped": 2}
    assert read_back(trip.file) == read_back(trip.first)
    assert trip.file.read_bytes()[:4] == bytes.fromhex("4d3cb2a1")


def test_mixed_link_types_become_ethernet(trip):
    interfaces = interface(1) + interface(101) + interface(113) + interface(253)
    packets = packet(udp(4)) + packet(raw(udp(6)), 1) + packet(cooked(udp(4, link=QINQ)), 2)
    trip = trip(capture=section() + interfaces + packets)
    assert trip.round() == {"verified": 3}
    assert read_back(trip.file)[0] == 1
    assert frames_in(trip.file) == [udp(4), bytes(12) + udp(6)[12:], bytes(12) + udp(4, link=QINQ)[12:]]


def test_a_snap_length_keeps_each_packets_real_length(trip):
    trip = trip(capture=pcap([udp(4, size=200), udp(4, size=100) + bytes(30)], snap=120))
    assert trip.round() == {"verified": 1, "skipped": 1}
    assert trip.report.reasons == {"cut_short": 1, "destination_ok": 1}
    assert read_back(trip.file) == read_back(trip.first)


def test_the_largest_packets(trip):
    frames = [udp(4, size=65476, link=QINQ), udp(4, size=65535), udp(4, len=0) + bytes(100000)]
    trip = trip(capture=pcap(frames, snap=262144))
    assert trip.round() == {"verified": 1, "skipped": 2}
    assert trip.file.read_bytes() == trip.first.read_bytes()


def test_a_capture_without_packets(trip):
    trip = trip(capture=pcap([], 113))
    assert (trip.round(), read_back(trip.file)) == ({}, (113, []))
