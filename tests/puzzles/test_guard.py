"""PuzzleGuard on every engine, against payments from the Python library."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from scapy.layers.inet import IP, TCP, UDP, IPOption_NOP, fragment
from scapy.layers.inet6 import (
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrRouting,
)
from scapy.layers.l2 import ARP, Dot1Q, Ether

from passgate.errors import UserError
from passgate.lan.puzzles import payment, roots
from passgate.lan.puzzles.payment import pay
from passgate.wire.lan.puzzle import FACTORS, REASONS, Alert, Freshness, Payment, Request, Scheme, hard_prime
from puzzles.frames import (
    BEACONS,
    ETHERNET,
    SERVER_ETHERNET,
    Guarded,
    alert_frame,
    frame,
    handshake,
    paid,
    request,
    sources,
)
from support.waiting import wait_until
from support.workbench import read_capture, running, write_config

ROOMY = "RATE 100000"
SLOW = "RATE 10, BURST 1, DIFFICULTY 256"
CARRIERS = {
    "ipv4": ("PORTS 53", lambda n: request(b"request %d" % n)),
    "ipv6": ("PORTS 7 53", lambda n: request(b"request %d" % n, 6)),
    "frames": (f"ETHERNET {SERVER_ETHERNET}", handshake),
}
carriers = pytest.mark.parametrize(("service", "numbered"), CARRIERS.values(), ids=CARRIERS)


def test_the_two_lists_of_reasons_agree():
    listed = (Path(__file__).parents[2] / "core/lan/puzzle_reasons.hh").read_text()
    ours = {(name, verdict) for verdict, names in REASONS.items() for name in names}
    assert set(re.findall(r"X\((\w+), (\w+)\)", listed)) == ours


def test_every_prime_is_verified(engine):
    done = Guarded(engine, f"{ROOMY}, DIFFICULTY 256", [paid(handshake(n), n) for n in FACTORS])
    assert done.reasons == ["paid"] * 10
    assert done.served == [frame(handshake(n)) for n in FACTORS]


@carriers
@pytest.mark.parametrize(("scheme", "difficulty"), [(Scheme.SQRT, 1024), (Scheme.HASH, 12)])
def test_the_service_gets_the_request_as_its_client_wrote_it(engine, service, numbered, scheme, difficulty):
    frames = [paid(numbered(n), difficulty, scheme, padding) for n, padding in ((1, 0), (22, 1001))]
    frames += [frame(numbered(3)), frame(numbered(4), Payment())]
    done = Guarded(engine, f"{service}, {ROOMY}, SCHEME {scheme.name.lower()}", frames)
    assert done.reasons == ["paid", "paid", "unpaid", "unpaid"]
    assert done.served == [frame(numbered(n)) for n in (1, 22, 3, 4)]


def test_an_answer_fits_one_request_client_server_and_difficulty(engine):
    asked = request(b"honest")
    right = pay(asked, Scheme.HASH, 16)
    others = [
        replace(asked, data=b"Honest"),
        replace(asked, client=("192.0.2.8", 4000)),
        replace(asked, client=("192.0.2.9", 4001)),
        replace(asked, server=("192.0.2.2", 53)),
        replace(asked, server=("192.0.2.1", 54)),
    ]
    frames = [frame(other, right) for other in others]
    # Sixteen zero bits hold fifteen, so this would pass if the difficulty were no part of the seed.
    frames += [frame(asked, replace(right, difficulty=15)), frame(asked, replace(right, attempt=1))]
    done = Guarded(engine, f"PORTS 53 54, SCHEME hash, {ROOMY}", [*frames, frame(asked, right)])
    assert done.reasons == ["wrong"] * 7 + ["paid"]


def test_a_puzzle_is_spent_once_whichever_of_its_answers_comes(engine):
    asked, p = request(b"once"), hard_prime(256)
    unsolved = Payment(Scheme.SQRT, 256)
    d = roots.digest(unsolved.seed(asked), p)
    answers = {
        offset: roots.mueller(d - offset, p) for offset in range(-8, 72) if pow(d - offset, p // 2, p) == 1
    }

    def answering(root):
        return frame(asked, replace(unsolved, answer=root.to_bytes(33)))

    right = [x for offset, root in answers.items() if 0 <= offset < 64 for x in (root, p - root)]
    wrong = [root for offset, root in answers.items() if not 0 <= offset < 64]
    assert min(answers) < 0 < 64 <= max(answers)
    frames = [*map(answering, wrong + right), 5, answering(right[0]), paid(asked, 256, attempt=1)]
    done = Guarded(engine, f"PORTS 53, {ROOMY}, DIFFICULTY 256", frames)
    assert done.reasons == ["wrong"] * len(wrong) + ["paid"] + ["duplicate"] * len(right) + ["paid"]


def test_the_memory_of_spent_puzzles_is_bounded(engine):
    first, second, third = (paid(handshake(n), 256) for n in range(3))
    done = Guarded(engine, f"{ROOMY}, DIFFICULTY 256, REMEMBER 2", [first, second, first, third, first])
    assert done.reasons == ["paid", "paid", "duplicate", "paid", "paid"]


def drain(count):
    """Frames of no interest, which move the clock on."""
    return [0.1, frame(request(b""), Payment(Scheme.HASH, 1, bytes(8)))] * count


def test_the_hardest_puzzle_goes_first_and_the_easiest_loses_its_place(engine):
    bids = [0, 0, 256, 512, 256, 768, 256, 0, 512]
    asked = [request(b"%d" % n) for n in range(len(bids))]
    frames = [paid(one, bid) if bid else frame(one) for one, bid in zip(asked, bids, strict=True)]
    done = Guarded(engine, f"PORTS 53, {SLOW}, CAPACITY 4", frames + drain(5))
    assert done.reasons[:9] == ["unpaid", "unpaid", *["paid"] * 4, "outbid", "outbid", "paid"]
    assert done.served == [frame(asked[n]) for n in (0, 5, 3, 8, 2)]
    assert done.gauges == {"served": 5, "length": 0, "evicted": 2, "expired": 0, "price": 256}


def test_a_waiting_request_is_raised_and_not_doubled_and_does_not_wait_for_ever(engine):
    first, second, third = (request(b"%d" % n) for n in range(3))
    frames = [frame(first), frame(second), frame(second), paid(second, 512), paid(second, 256), frame(third)]
    done = Guarded(engine, f"PORTS 53, {SLOW}, WAIT 150ms", frames + drain(3))
    assert done.reasons[:6] == ["unpaid", "unpaid", "duplicate", "paid", "duplicate", "unpaid"]
    assert done.served == [frame(first), frame(second)]
    assert done.gauges["expired"] == 1


@pytest.mark.parametrize(("active", "expected"), [("true", 10), ("false", 0)])
def test_honest_requests_get_through_a_flood_only_with_the_defence(engine, active, expected):
    forged = Payment(Scheme.SQRT, 2048, bytes(range(1, 130)) * 2)
    frames = [frame(handshake(n), forged if n % 2 else None) for n in range(2000)]
    honest = [handshake(9000 + n) for n in range(10)]
    for n, one in enumerate(honest):
        frames[150 + 100 * n] = paid(one, 256)
    done = Guarded(engine, f"{SLOW}, CAPACITY 8, ACTIVE {active}", frames)
    assert sum(frame(one) in done.served for one in honest) == expected
    assert len(done.served) == 20


def test_payments_below_the_terms_are_refused_unverified(engine):
    asked = request(b"terms")
    frames = {
        "terms": [
            paid(asked, 256, padding=600),
            paid(asked, 1024, padding=600),
            paid(asked, 4, Scheme.HASH, 600),
        ],
        "unpadded": [paid(asked, 512, padding=599)],
        "required": [frame(asked)],
        "paid": [paid(asked, 512, padding=600)],
    }
    frames["terms"].append(paid(asked, 512, padding=600, beacon=BEACONS[0]))
    arguments = "PORTS 53, DIFFICULTY 512, MAX_DIFFICULTY 768, PADDING 600, UNPAID false"
    done = Guarded(engine, arguments, [one for group in frames.values() for one in group])
    assert done.reasons == [reason for reason, group in frames.items() for _ in group]


def test_only_the_last_of_the_copies_is_verified(engine):
    asked = request(b"copies")
    right = pay(asked, Scheme.SQRT, 1024)
    honest, forged = frame(asked, right), frame(asked, replace(right, answer=right.answer[:-1] + b"?"))
    late = paid(request(b"late"))
    frames = [honest, honest, forged, forged, forged, honest, late, late, 5, late]
    done = Guarded(engine, f"PORTS 53, {ROOMY}, COPIES 3", frames)
    assert done.reasons == [*["copy"] * 4, "wrong", "paid", *["copy"] * 3]
    assert done.served == [frame(asked)]


@carriers
def test_an_inquiry_that_must_wait_is_told_the_price(engine, service, numbered):
    inquiries = [frame(numbered(n), Payment()) for n in range(3)]
    frames = [
        *inquiries[:2],
        paid(numbered(7), 512, padding=400),
        paid(numbered(7), 512, padding=400),
        inquiries[2],
    ]
    done = Guarded(engine, f"{service}, {SLOW}, CAPACITY 1, PADDING 400, COPIES 2", frames)
    assert done.reasons == ["unpaid", "alerted", "copy", "paid", "alerted"]
    assert done.alerts == [
        alert_frame(numbered(n), Alert(Scheme.SQRT, Freshness.NONE, 2, price, 400, 0, numbered(n).tag))
        for n, price in ((1, 256), (2, 768))
    ]
    assert len(done.alerts[0]) <= len(inquiries[1])


def test_no_request_gets_round_the_guard(engine):
    udp = UDP(sport=4000, dport=53) / bytes(40)
    v4, v6 = IP(src="192.0.2.9", dst="192.0.2.1"), IPv6(src="2001:db8::9", dst="2001:db8::1")
    first, rest = fragment(v4 / udp, 24)
    cases = [
        ("required", Dot1Q(vlan=0) / v4 / udp),
        ("required", IP(src="192.0.2.9", dst="192.0.2.1", options=[IPOption_NOP()] * 4) / udp),
        ("required", IP(src="0.0.0.0", dst="255.255.255.255") / udp),
        ("required", IPv6(src="fe80::9", dst="fe80::1") / udp),
        ("required", v6 / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt() / IPv6ExtHdrRouting() / udp),
        ("required", v6 / IPv6ExtHdrHopByHop() / IPv6ExtHdrHopByHop() / udp),
        ("required", v6 / IPv6ExtHdrDestOpt() / IPv6ExtHdrHopByHop() / udp),
        ("fragment", first),
        ("fragment", v6 / IPv6ExtHdrFragment() / udp),
        ("fragment", v6 / IPv6ExtHdrFragment(m=1) / IPv6ExtHdrDestOpt(nh=17)),
        ("fragment", v6 / IPv6ExtHdrFragment(m=1) / IPv6ExtHdrFragment(offset=1) / udp),
        ("malformed", v4 / UDP(sport=4000, dport=53, len=99) / b"short"),
        ("malformed", v4 / UDP(sport=4000, dport=53) / b"PGPZ"),
        ("malformed", v4 / UDP(sport=4000, dport=53) / Payment().footer(b"")),
        ("other", rest),
        ("other", v4 / UDP(sport=53, dport=54)),
        ("other", v4 / TCP(dport=53)),
        ("other", ARP(hwsrc=SERVER_ETHERNET, psrc="192.0.2.9", pdst="192.0.2.1")),
    ]
    frames = [bytes(ETHERNET / packet) for _, packet in cases]
    done = Guarded(engine, "PORTS 53, UNPAID false", frames)
    assert done.reasons == [reason for reason, _ in cases]
    assert done.served == frames[-4:]


def test_other_addresses_pass_and_a_checksum_stays_as_wrong_or_absent_as_it_was(engine):
    def with_checksum(sound, change):
        return sound[:40] + change(int.from_bytes(sound[40:42])).to_bytes(2) + sound[42:]

    damaged, absent = request(b"damaged"), request(b"absent")
    elsewhere = paid(Request(b"elsewhere", damaged.client, ("192.0.2.2", 53)))
    frames = [
        with_checksum(paid(damaged), lambda sum: sum + 1),
        with_checksum(paid(absent), lambda _: 0),
        elsewhere,
    ]
    assert Guarded(engine, f"PORTS 53, ADDRESSES 192.0.2.1, {ROOMY}", frames).served == [
        with_checksum(frame(damaged), lambda sum: sum + 1),
        with_checksum(frame(absent), lambda _: 0),
        elsewhere,
    ]


def test_bytes_behind_a_datagram_leave_no_packet_cut_short(engine):
    asked = request(b"surplus")
    longer = Ether(frame(asked) + b"more")
    longer[IP].len += 4
    del longer[IP].chksum
    assert Guarded(engine, "PORTS 53", [bytes(longer)]).served == [frame(asked)]


def test_the_guard_and_the_library_agree_on_mutated_messages(engine):
    chance, asked = random.Random(8), handshake(1)
    seeds = [pay(asked, Scheme.HASH, 2, attempt=n).attach(asked.data) for n in range(200)]
    frames, expected = [], []
    for seed in seeds * 8:
        message = bytearray(seed)
        message[-chance.randrange(1, 30)] = chance.choice([0, 1, 2, chance.randrange(256)])
        if bytes(message) in frames:
            continue
        frames.append(bytes(message))
        try:
            data, found = Payment.detach(frames[-1])
        except ValueError:
            expected.append("malformed")
            continue
        reason = payment.fault(Request(data), found, 1, []) or "puzzle_paid"
        if found and found.scheme is Scheme.SQRT:
            reason = "terms"
        expected.append("malformed" if len(data) < 14 else reason.removeprefix("puzzle_"))
    done = Guarded(engine, f"{ROOMY}, SCHEME hash, DIFFICULTY 1, MAX_DIFFICULTY 32, REMEMBER 1", frames)
    assert done.reasons == expected
    assert set(expected) == {"paid", "unpaid", "wrong", "terms", "malformed"}


def test_only_the_current_and_the_previous_beacon_count(engine):
    old, previous, current = BEACONS
    impostor = current[:4] + bytes(28)
    salts = [current, previous, old, impostor, None]
    batches = [
        [paid(handshake(9), beacon=current)],
        [paid(handshake(n), beacon=b) for n, b in enumerate(salts)],
    ]
    config = f"""require(passgate); beacons :: PuzzleBeacons;
        guard :: PuzzleGuard({ROOMY}, BEACONS beacons, TRACE trace) -> Discard; {sources(batches, "guard")}"""
    with running(engine, config) as (_, control):
        control.write("s0.active", "true")
        wait_until(lambda: int(control.read("guard.count")) == 1)
        assert control.read("beacons.current") == "none"
        control.write("beacons.set", f"{current.hex()} 600s\n{previous.hex()} 300s\n")
        assert control.read("beacons.current") == "03030303"
        control.write("s1.active", "true")
        wait_until(lambda: len(Path("trace").read_text().split()) == 6)
    expected = ["unpaid", "paid", "paid", "stale", "wrong", "terms"]
    assert Path("trace").read_text().split() == [f"puzzle_{reason}" for reason in expected]


def test_waiting_requests_leave_without_further_traffic_and_the_defence_can_be_switched_off(engine):
    wrong = frame(handshake(50), Payment(Scheme.SQRT, 1024, b"\1" * 129))
    batches = [[frame(handshake(n)) for n in range(20)] + [wrong], [wrong]]
    config = f"""require(passgate); guard :: PuzzleGuard(RATE 200, WAIT 60s)
        -> out :: ToDump(out.pcap, SNAPLEN 0, UNBUFFERED true); {sources(batches, "guard")}"""
    with running(engine, config) as (_, control):
        control.write("s0.active", "true")
        wait_until(lambda: int(control.read("out.count")) == 20 and int(control.read("guard.count")) == 21)
        control.write("guard.active", "false\n")
        control.write("s1.active", "true")
        wait_until(lambda: int(control.read("out.count")) == 21)
        assert control.read("guard.reasons").split() == ["puzzle_unpaid", "21", "puzzle_wrong", "1"]
    assert [bytes(Ether(one)) for one in read_capture("out.pcap")] == [
        frame(handshake(n)) for n in (*range(20), 50)
    ]


@pytest.mark.parametrize(
    ("element", "cause"),
    [
        ("PuzzleGuard(DIFFICULTY 1000)", "1000 is no difficulty of this scheme: give one of 256 512"),
        ("PuzzleGuard(SCHEME hash, DIFFICULTY 1024)", "give 1 to 32 bits"),
        ("PuzzleGuard(DIFFICULTY 2048, MAX_DIFFICULTY 1024)", "DIFFICULTY is above MAX_DIFFICULTY"),
        ("PuzzleGuard(INTERACTIVE true)", "INTERACTIVE needs output 1"),
        ("PuzzleGuard(ETHERNET 02:00)", "not an Ethernet address"),
        ("PuzzleGuard(RATE 0)", "RATE"),
        ("PuzzleSolver(ADDRESSES 192.0.2.1)", "ADDRESSES needs PORTS"),
        ("PuzzleAlerts(beacons)", "PuzzleSolver"),
        ("PuzzleSolver(PADDING 2000)", "PADDING exceeds the MTU"),
        ("PuzzleSolver(INTERACTIVE true, BEACONS beacons)", "take no BEACONS"),
    ],
)
def test_a_wrong_argument_is_named(engine, element, cause):
    config = write_config(f"require(passgate); beacons :: PuzzleBeacons; Idle -> {element} -> Discard;")
    with pytest.raises(UserError, match=cause):
        engine.check(config)
