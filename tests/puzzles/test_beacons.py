"""The beacon service under simulated time."""

import random
import select
import socket
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from passgate.errors import UserError
from passgate.lan.puzzles import reversal
from passgate.lan.puzzles.beacons import collector as collecting
from passgate.lan.puzzles.beacons import trust
from passgate.lan.puzzles.beacons.collector import Collector
from passgate.lan.puzzles.beacons.issuer import Issuer
from passgate.lan.puzzles.beacons.listener import Listener
from passgate.lan.puzzles.beacons.server import EMERGENCY_COUNT, Emergency, Server
from passgate.lan.puzzles.beacons.tracker import MAX_PACKAGES, Clocks, Tracker
from passgate.wire.lan import beacon as wire
from passgate.wire.lan.beacon import Beacon, Header, Package
from support.memory import kept_by
from support.samples import private_copy

KEY, AUTHORITY, STRANGER = (Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32) for n in (1, 2, 3))
START, PERIOD = 1_800_000_000, 10
ISSUER = Issuer(KEY, PERIOD, trust.certify(AUTHORITY, KEY.public_key(), START + 10**6))
PACKAGE = ISSUER.package(START, 100)
DATA = Path(__file__).parent / "data"


def tracking(skew=30):
    tracker = Tracker(skew)
    tracker.add(PACKAGE, START)
    return tracker


def offer(tracker, index, seconds, clock_error=0):
    """Offers the beacon of that index, so many seconds after the package's start."""
    beacon = ISSUER.beacon_at(START + (index - 1) * PERIOD)
    return tracker.offer(beacon, Clocks(START + seconds + clock_error, seconds))


def in_force(tracker, seconds):
    return [PACKAGE.header.index_at(held.beacon.time) for held in tracker.in_force(seconds)]


def test_the_index_is_right_on_a_boundary():
    assert [PACKAGE.header.index_at(START + h) for h in (-1, 0, 9.9, 10, 20)] == [0, 1, 1, 2, 3]
    for index in (1, 2, 64, 65, 100):
        assert offer(tracking(skew=0), index, (index - 1) * PERIOD) == "new"
    assert offer(tracking(skew=0), 1, PERIOD) == "untimely"


def test_the_current_and_the_previous_beacon_are_in_force_and_expire():
    tracker = tracking()
    assert [
        offer(tracker, index, seconds) for index, seconds in ((1, 0), (1, 1), (2, 10), (1, 11), (3, 20))
    ] == [*("new", "repeated", "new", "replayed", "new")]
    assert [in_force(tracker, seconds) for seconds in (20, 30, 40)] == [[3, 2], [3], []]
    assert (offer(tracker, 3, 41), in_force(tracker, 41)) == ("repeated", [])


def test_forged_beacons_change_nothing():
    tracker, now = tracking(), Clocks(START, 0)
    offer(tracker, 1, 0)
    assert tracker.offer(Beacon(START + 10, bytes(32)), now) == "forged"
    assert tracker.offer(replace(ISSUER.beacon_at(START), time=START + 10), now) == "forged"
    assert tracker.offer(Issuer(STRANGER, PERIOD).beacon_at(START + 10), now) == "forged"
    assert offer(tracker, 101, 1000) == "uncovered"
    assert in_force(tracker, 0) == [1]


def test_sifting_a_flood_keeps_just_the_beacons_that_would_be_taken():
    genuine = [ISSUER.beacon_at(START + n * PERIOD) for n in range(100)]
    forged = [replace(beacon, value=bytes(32)) for beacon in genuine]
    packets, tracker = [beacon.encode() for beacon in genuine * 2 + forged], tracking()
    for wall in (START + seconds for seconds in (0, 59, 60, 500, 100, 1020)):
        taken = [it.encode() for it in genuine if tracking().offer(it, Clocks(wall, 0)) == "new"]
        kept = tracker.sift(packets, wall)
        assert taken and set(taken) <= set(kept) <= set(packets[:100])
        assert len(kept) <= len(taken) + 12


def test_a_late_joiner_gets_past_a_replay_and_settles_after_two_periods():
    tracker = tracking()
    assert [offer(tracker, index, 505) for index in (40, 48, 51, 50)] == [
        "untimely",
        "new",
        "new",
        "replayed",
    ]
    assert in_force(tracker, 505) == [51]
    offer(tracker, 52, 510)
    assert [tracker.is_settled(seconds) for seconds in (524, 525, 530)] == [False, True, False]


@pytest.mark.parametrize(
    ("error", "outcome"), [(-60, "untimely"), (-30, "new"), (30, "new"), (40, "untimely")]
)
def test_clocks_may_differ_by_the_skew(error, outcome):
    assert offer(tracking(), 51, 500, error) == outcome


def test_missed_beacons_are_skipped_and_are_not_taken_for_the_previous_one():
    tracker = tracking()
    offer(tracker, 1, 9)
    assert (offer(tracker, 3, 20), in_force(tracker, 20)) == ("new", [3])
    assert (offer(tracker, 90, 890), in_force(tracker, 890), tracker.is_settled(890)) == ("new", [90], False)


def test_beacons_run_on_from_one_package_into_the_next():
    tracker = tracking()
    tracker.add(ISSUER.package(START + 1000, 5), START)
    assert [offer(tracker, 100, 990), offer(tracker, 101, 1000)] == ["new", "new"]
    assert in_force(tracker, 1000) == [101, 100]


def test_a_server_repeats_each_beacon_never_sends_one_early_and_survives_a_restart():
    server, sent = Server(ISSUER, 0), {}
    for tick in range(100):
        for packet in server.due(START + tick / 4):
            sent.setdefault(packet, []).append(tick / 4)
    assert list(sent.values()) == [list(range(10)), list(range(10, 20)), list(range(20, 25))]
    assert [Beacon.decode(packet).fingerprint for packet in sent] == [
        PACKAGE.fingerprint(n) for n in (1, 2, 3)
    ]
    assert Server(Issuer(KEY, PERIOD), 0).due(START + 24) == list(sent)[-1:]
    assert Issuer(KEY, 5).beacon_at(START) != ISSUER.beacon_at(START)
    with pytest.raises(UserError, match="expired"):
        server.due(START + 10**6)


def test_a_unicast_request_pays_with_its_size():
    server = Server(ISSUER, 600)
    [beacon] = server.due(START)
    assert [server.answer(asked) for asked in (wire.request(599), bytes(600), wire.request(600))] == [
        None,
        None,
        beacon,
    ]
    assert Server(ISSUER, 0).answer(wire.request()[:47]) is None


def test_who_may_sign_a_package():
    assert trust.is_authentic(PACKAGE.header, AUTHORITY.public_key())
    assert trust.is_authentic(PACKAGE.header, KEY.public_key())
    assert not trust.is_authentic(PACKAGE.header, STRANGER.public_key())
    assert not trust.is_authentic(Issuer(STRANGER, PERIOD).package(START, 1).header, AUTHORITY.public_key())
    short = Issuer(KEY, PERIOD, trust.certify(AUTHORITY, KEY.public_key(), START + 20))
    tracker = Tracker(30)
    tracker.add(short.package(START, 100), START)
    assert [offer(tracker, 2, 10), offer(tracker, 3, 20)] == ["new", "uncovered"]


def test_no_mutated_package_is_trusted_but_for_its_proof():
    chance, sound = random.Random(5), PACKAGE.encode()
    for _ in range(400):
        data = bytearray(sound)
        data[chance.randrange(chance.choice([300, len(data)]))] ^= 1 << chance.randrange(8)
        with suppress(ValueError):
            read = Package.decode(bytes(data[: chance.choice([None, None, chance.randrange(len(data))])]))
            is_same = read == replace(PACKAGE, header=replace(PACKAGE.header, proof=read.header.proof))
            assert trust.is_authentic(read.header, AUTHORITY.public_key()) == is_same


def test_stored_files_of_version_1_still_open():
    package = trust.load_package(DATA / "package-v1.bin", trust.load_public_key(DATA / "authority.pem"))
    assert package == PACKAGE
    assert trust.load_key(private_copy(DATA)).private_bytes_raw() == KEY.private_bytes_raw()
    assert trust.load_certificate(DATA / "certificate-v1.bin") == ISSUER.certificate
    assert ISSUER.beacon_at(START).encode().hex() == (
        "5047424e01010000000000006b49d200083e135149b338e782de2c796f5f80be76134f4db2ea4865ee5cfa35c60afbca"
    )
    with pytest.raises(UserError, match="is not signed by a server that the trusted key has certified"):
        trust.load_package(DATA / "package-v1.bin", STRANGER.public_key())
    Path("newer").write_bytes(b"PGBN\2" + PACKAGE.encode()[5:])
    with pytest.raises(UserError, match="newer has version 2, from a newer Passgate"):
        trust.load_package(Path("newer"), AUTHORITY.public_key())


class Lan:
    """A server with emergency deployment, and a host that has only the authority's key."""

    def __init__(self, count=EMERGENCY_COUNT, server_bits=0, **settings):
        self.emergency = Emergency(ISSUER, server_bits, count)
        self.server, self.tracker = Server(ISSUER, 0, self.emergency), Tracker(30)
        self.collector = Collector(self.tracker, AUTHORITY.public_key(), **settings)
        self.listener, self.ticks = Listener(self.tracker, self.collector), 0

    def run(self, seconds, flood=lambda tick: []):
        for tick in range(self.ticks, self.ticks + seconds * 16):
            now = Clocks(START + tick / 16, tick / 16)
            packets = self.server.due(now.wall)
            self.emergency.work()
            self.listener.take_all([*flood(tick), *reversed(packets)], now)
            self.collector.conclude(now.steady)
        self.ticks += seconds * 16
        return in_force(self.tracker, self.ticks / 16)


def forged_header(number):
    return replace(PACKAGE.header, signature=number.to_bytes(64, "little")).packet()


def test_a_host_without_a_package_gets_one_and_the_next_in_time():
    lan = Lan(count=8)
    assert lan.run(7) == [1]
    assert lan.run(199) == [21, 20]
    assert (lan.listener.counts["new"], lan.listener.counts["package"]) == (21, 6)
    assert lan.collector.signature_checks == 6
    assert EMERGENCY_COUNT <= wire.MAX_BROADCAST_COUNT
    assert len(ISSUER.package(START, wire.MAX_BROADCAST_COUNT).header.packet()) == wire.HEADER_PACKET_SIZE


@pytest.mark.parametrize(("quota", "checks"), [(collecting.QUOTA, range(1, 2)), (1, range(20, 999))])
def test_only_headers_that_come_again_and_again_are_verified(quota, checks):
    def flood(tick):
        part = wire.parts_of(START, random.Random(tick).randbytes(1024))
        return [*(forged_header(20 * tick + n) for n in range(20)), *part] if tick < 16 else part

    lan = Lan(quota=quota)
    assert lan.run(7, flood) == [1]
    assert lan.collector.signature_checks in checks


@pytest.mark.parametrize(("server_bits", "checks"), [(0, range(2, 52)), (12, range(1, 2))])
def test_the_header_with_the_best_proof_is_verified_first(server_bits, checks):
    lan = Lan(server_bits=server_bits)
    assert lan.run(7, lambda tick: map(forged_header, range(50) if tick < 16 else ())) == [1]
    assert lan.collector.signature_checks in checks


def test_headers_without_enough_proof_are_never_verified():
    lan = Lan(proof_bits=12)
    assert (lan.run(7), lan.collector.signature_checks) == ([], 0)
    lan = Lan(server_bits=12, proof_bits=12)
    assert lan.run(7) == [1]
    header = lan.tracker.packages[0].header
    assert reversal.zero_bits(header.proof_seed, header.proof) >= 12


@pytest.mark.parametrize("age", [3600, 86400])
def test_a_replayed_header_does_not_hold_a_host_up(age):
    best = with_best_proof(ISSUER.package(START - age, EMERGENCY_COUNT).header)
    assert Lan().run(7, lambda _: [best]) == [1]


def test_a_host_gets_its_package_and_its_beacons_through_a_flood_of_beacons():
    lan, forged = Lan(), [Beacon(START + 10, bytes([n]) * 32).encode() for n in range(50)]
    assert lan.run(11, lambda _: forged) == [2, 1]
    assert lan.listener.counts["sifted"] >= 11 * 16 * 50


def with_best_proof(header):
    return replace(header, proof=reversal.solve(header.proof_seed, 10)).packet()


def test_the_header_of_a_longer_package_whose_parts_never_come_does_not_hold_a_host_up():
    published = with_best_proof(ISSUER.package(START, wire.MAX_BROADCAST_COUNT).header)
    assert Lan().run(7, lambda _: [published]) == [1]


def test_whole_packages_whose_beacons_never_come_neither_hold_a_host_up_nor_push_its_own_out():
    others = [Issuer(KEY, period, ISSUER.certificate).package(START, 64) for period in range(200, 212)]
    packets = [packet for other in others for packet in (with_best_proof(other.header), *other.parts)]
    lan = Lan()
    assert lan.run(22, lambda _: packets)[0] == 3
    assert len(lan.tracker.packages) == MAX_PACKAGES
    for other in others:
        lan.tracker.add(other, START + 22)
    assert lan.run(10) == [4, 3]


def test_an_observation_is_bounded(monkeypatch):
    monkeypatch.setattr(collecting, "MAX_OBSERVED", 30)
    monkeypatch.setattr(collecting, "MAX_PILE", 20)
    collector = Collector(Tracker(30), AUTHORITY.public_key(), quota=1)
    for number in range(100):
        collector.observe(forged_header(number), Clocks(START, 0))
    assert len(collector._seen) == 30
    collector.conclude(1)
    assert collector.signature_checks == 20


def test_a_flood_takes_no_memory_of_a_listener_past_the_limits(monkeypatch):
    def flood(lan):
        for number in range(600):
            forged = Beacon(START + number, bytes(32)).encode(), PACKAGE.parts[0] + number.to_bytes(2)
            lan.listener.take_all([forged_header(number), *forged], Clocks(START, 0))

    unlimited, lan = Lan(quota=1), Lan(quota=1)
    assert kept_by(lambda: flood(unlimited)) > 200_000
    monkeypatch.setattr(collecting, "MAX_OBSERVED", 30)
    monkeypatch.setattr(collecting, "MAX_PILE", 20)
    assert kept_by(lambda: flood(lan)) < 50_000
    assert lan.run(7) == [1]


def test_a_server_keeps_nothing_for_those_who_ask():
    server, numbers = Server(Issuer(KEY, PERIOD), 0), iter(range(2000))

    def ask_from_another_address():
        if (number := next(numbers, None)) is None:
            return False
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as asker:
            asker.bind((f"127.1.{number >> 8}.{number & 255}", 0))
            asker.sendto(wire.request(), inlet.getsockname())
        return bool(select.select([inlet], [], [], 30)[0])

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as inlet:
        inlet.bind(("127.0.0.1", 0))
        inlet.setblocking(False)
        assert kept_by(lambda: server.run([], [inlet], ask_from_another_address)) < 20_000
    assert server.counts["answered"] == 2000


def test_mutated_packets_never_stop_a_listener():
    chance, lan = random.Random(6), Lan(quota=1)
    sound = [PACKAGE.header.packet(), PACKAGE.parts[0], Beacon(START + 10, bytes(32)).encode()]

    def flood(_):
        for _ in range(10):
            data = bytearray(chance.choice(sound))
            data[chance.randrange(40)] = chance.choice([0, 255, chance.randrange(256)])
            yield bytes(data[: chance.choice([None, None, chance.randrange(len(data))])])

    assert lan.run(7, flood) == [1]
    assert Header.decode(PACKAGE.header.packet()) == Package.decode(PACKAGE.encode()).header
