"""The DNS guard's rules. `play` holds every engine to the model, and each test says what both must do."""

import os
import random
import re
import struct
from ipaddress import ip_network
from pathlib import Path

import dns.edns
import dns.flags
import dns.message
import dns.rcode
import dns.tsigkeyring
import pytest
from scapy.layers.inet import IP, TCP, UDP, IPOption_LSRR, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop, fragment6
from scapy.layers.l2 import ARP, Dot1AD, Dot1Q, Ether

from passgate.wire.model.frame import Frame, parse_frame
from passgate.wire.model.ip import put
from passgate.wire.piskes import dns as option
from passgate.wire.piskes.dns import MessageError, Refusal, check_response, refusal, sign_query
from passgate.wire.piskes.epochs import Schedule
from passgate.wire.piskes.guard import DROPPED, MILLISECOND, ONWARD, REPLY, SECOND
from passgate.wire.piskes.guard_reasons import REASONS
from piskes import guarding as g
from piskes.guarding import (
    CLIENT,
    CLIENT6,
    NOW,
    NOW_MS,
    answer,
    inward,
    message_of,
    outward,
    play,
    question,
    reasons,
    sent,
    signed,
)
from support.engines import ENGINES, engine_or_skip

ROOT = Path(__file__).parents[2]
SEED = os.environ.get("PASSGATE_VECTOR_SEED", "1")


@pytest.fixture(params=ENGINES)
def engine(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return engine_or_skip(request.param)


def told(outcome):
    assert outcome.emitted[0][0] == REPLY
    assert dns.message.from_wire(message_of(sent(outcome))).rcode() == dns.rcode.REFUSED
    return refusal(message_of(sent(outcome)))


def swapped(message, old=b"www", new=b"ftp"):
    assert old in message
    return message.replace(old, new)


def test_the_reasons_are_the_cores_and_the_pages():
    listed = re.findall(r"X\((\w+), (\w+)\)", (ROOT / "core/piskes/dns_reasons.hh").read_text())
    assert dict(listed) == {reason: verdict for reason, (verdict, _) in REASONS.items()}
    assert set(re.findall(r"`(dns_\w+)`", (ROOT / "docs/dns-guard.md").read_text())) == set(REASONS)


def test_the_golden_packets_are_unchanged():
    """The core's tests have them as text."""
    text = (ROOT / "core/piskes/dns_testing.hh").read_text()
    golden = {
        name: bytes.fromhex(re.sub(r'[\s"]', "", value))
        for name, value in re.findall(r"k(Query|Response|Signed)\[\] =([^;]+);", text)
    }
    assert golden["Query"] == inward(signed())
    assert golden["Query"][-32:-16].hex(" ", 2) == "fe1d 001c 004c 0000 fbf5 01a3 185c 5000"
    assert golden["Signed"] == outward(option.sign_response(answer(question()), signed(), g.key_of()))


@pytest.mark.parametrize("crypto", ["fastest", "openssl"])
def test_a_first_packet_is_verified_and_its_response_authenticated(engine, crypto):
    cookie = dns.edns.GenericOption(10, b"8 bytes.")
    tagged = Dot1AD(vlan=5) / Dot1Q(vlan=6)
    cases = [
        (client, question(f"{'x' * size}.example", size, options=[cookie] * (size % 2)), size % 3 == 0)
        for size in range(1, 20)
        for client in (CLIENT, CLIENT6)
    ]
    asked, answered = play(
        engine,
        [
            inward(signed(q, c), c, link=g.INWARD / tagged if tag else g.INWARD) + bytes(3)
            for c, q, tag in cases
        ],
        [
            outward(answer(q), c, link=g.OUTWARD / tagged if tag else g.OUTWARD) + bytes(3)
            for c, q, tag in cases
        ],
        f"CRYPTO {crypto}",
    )
    assert (set(reasons(asked)), set(reasons(answered))) == ({"dns_verified"}, {"dns_signed"})
    for (client, query, _), forwarded, response in zip(cases, asked, answered, strict=True):
        at_server = dns.message.from_wire(message_of(sent(forwarded)))
        assert (at_server.options, at_server.payload) == (dns.message.from_wire(query).options, 1200)
        authentic = check_response(message_of(sent(response)), signed(query, client), g.key_of(client))
        assert authentic == answer(query)


def test_the_key_is_that_of_the_addresses_that_the_guard_sees(engine):
    """So a host behind NAT needs its public address's key, and no host can speak for its neighbour."""
    asked, _ = play(
        engine,
        [
            inward(signed(), "10.1.0.2"),
            inward(signed(), server="10.2.0.54"),
            inward(signed(client=CLIENT6), "fd00:1::2"),
            inward(signed(), port=61000, ttl=3),
        ],
    )
    assert reasons(asked) == ["dns_bad_mac"] * 3 + ["dns_verified"]
    assert told(asked[0]) == Refusal.BAD_MAC


def test_no_query_is_lost_when_the_epoch_changes(engine):
    change = Schedule(g.OUR_AS).validity(g.CLIENT_AS, g.EPOCHS[1].begin // 86400).begin * 1000
    assert g.key_of(at=change - 1) != g.key_of(at=change)
    stamps = [change - 1000, change + 1000, change - 1, change]
    queries = [((change + n - 2) * MILLISECOND, inward(signed(at=at))) for n, at in enumerate(stamps)]
    with_old_key = sign_query(question(), g.key_of(at=change - 1), g.CLIENT_AS, change)
    asked, _ = play(engine, [*queries, (queries[-1][0], inward(with_old_key))], hold=None)
    assert reasons(asked) == ["dns_verified"] * 4 + ["dns_bad_mac"]


def test_a_stored_first_level_key_comes_before_a_derived_one(engine):
    at, client = 1_799_999_000_000 - 1, "10.3.0.1"
    derived = g.Keys(g.OUR_AS, g.KEYS.secrets).level1(g.PASSPORT_AS, at // 1000)
    assert derived != g.KEYS.level1(g.PASSPORT_AS, at // 1000)
    queries = [inward(signed(None, client, g.PASSPORT_AS, at), client), inward(signed(at=at))]
    assert reasons(play(engine, [(at * MILLISECOND, it) for it in queries])[0]) == ["dns_verified"] * 2


@pytest.mark.parametrize(("cover", "reason"), [("message", "dns_bad_mac"), ("header", "dns_verified")])
def test_a_swapped_question_or_answer_passes_only_the_papers_mac(engine, cover, reason):
    whole = cover == "message"
    first, second = (signed(question(number=n), whole=whole) for n in (1, 2))
    asked, (response,) = play(
        engine, [inward(first), inward(swapped(second))], [outward(answer(question()))], cover=cover
    )
    assert reasons(asked) == ["dns_verified", reason]

    forged = swapped(message_of(sent(response)), bytes([192, 0, 2, 1]), bytes([203, 0, 113, 6]))
    if whole:
        with pytest.raises(MessageError, match="MAC is wrong"):
            check_response(forged, first, g.key_of())
    else:
        assert bytes([203, 0, 113, 6]) in check_response(forged, first, g.key_of(), whole=False)


def test_a_response_serves_only_its_own_query():
    key, query = g.key_of(), signed()
    response = option.sign_response(answer(question()), query, key)
    for other in (signed(at=NOW_MS + 1), signed(question(want_dnssec=True))):
        with pytest.raises(MessageError, match="MAC is wrong"):
            check_response(response, other, key)
    with pytest.raises(MessageError, match="MAC is wrong"):
        check_response(query, query, key)
    with pytest.raises(MessageError, match="another question"):
        check_response(option.sign_response(answer(question("ftp.example.com")), query, key), query, key)
    with pytest.raises(option.UnsignedError):
        check_response(answer(question()), query, key)
    for at in range(len(response)):
        for changed in (put(response, at, bytes([response[at] ^ 0x40])), response[:at]):
            with pytest.raises(MessageError):
                check_response(changed, query, key)


@pytest.mark.parametrize("verify", [True, False])
def test_a_forgery_does_not_shut_out_its_original(engine, verify):
    asked, _ = play(engine, [inward(swapped(signed())), inward(signed())], verify=verify)
    assert reasons(asked) == (["dns_bad_mac", "dns_verified"] if verify else ["dns_verified", "dns_replayed"])


@pytest.mark.parametrize("origins", [True, False])
def test_an_as_cannot_use_keys_for_addresses_that_it_does_not_own(engine, origins):
    cases = {
        (CLIENT, g.OTHER_AS): "dns_wrong_origin",
        (CLIENT6, 7): "dns_wrong_origin",
        ("10.1.9.1", g.CLIENT_AS): "dns_wrong_origin",
        ("10.1.9.1", g.OTHER_AS): "dns_verified",
        ("10.4.0.1", g.CLIENT_AS): "dns_verified",
        ("10.5.0.1", g.CLIENT_AS): "dns_no_origin",
        ("10.9.0.1", g.CLIENT_AS): "dns_no_origin",
        ("10.9.0.1", 0): "dns_no_origin",
    }
    asked, _ = play(engine, [inward(signed(None, *case), case[0]) for case in cases], origins=origins)
    assert reasons(asked) == (list(cases.values()) if origins else ["dns_verified"] * len(cases))
    assert not origins or told(asked[0]) == told(asked[-1]) == Refusal.WRONG_ORIGIN


@pytest.mark.parametrize("replays", [True, False])
def test_a_query_passes_once_and_only_near_its_time(engine, replays):
    ahead = inward(signed(at=NOW_MS + 5000))
    years_ago = sign_query(question(), g.key_of(), g.CLIENT_AS, 1)
    cases = [
        (NOW, ahead, "dns_verified"),
        (NOW, ahead, "dns_replayed"),
        (NOW, inward(signed(at=NOW_MS + 5000), port=4001), "dns_replayed"),
        (NOW, inward(signed(at=NOW_MS + 5001)), "dns_stale"),
        (NOW + 10 * SECOND, ahead, "dns_replayed"),
        (NOW + 10 * SECOND + MILLISECOND, ahead, "dns_stale"),
    ]
    (ancient, *asked), _ = play(engine, [inward(years_ago), *(it[:2] for it in cases)], replays=replays)
    if replays:
        assert reasons(asked) == [it[2] for it in cases]
        assert (asked[1].emitted[0][0], told(asked[3]), told(ancient)) == (DROPPED, *[Refusal.BAD_TIME] * 2)
    else:
        assert (set(reasons(asked)), told(ancient)) == ({"dns_verified"}, Refusal.NO_SECRET)


@pytest.mark.parametrize(("hold", "refused"), [(None, 0), (0, 1), (5 * SECOND, 2)])
def test_what_was_recorded_before_a_restart_is_refused(engine, hold, refused):
    """The second query is from a client whose clock is ahead."""
    queries = [inward(signed(at=NOW_MS + shift)) for shift in (-1, 4999, 5000)]
    asked, _ = play(engine, queries, hold=hold)
    assert reasons(asked) == ["dns_before_start"] * refused + ["dns_verified"] * (3 - refused)
    assert not refused or told(asked[0]) == Refusal.RESTARTED


def test_a_query_without_the_option_is_sent_to_tcp_with_no_more_bytes(engine):
    keyring = dns.tsigkeyring.from_text({"key.": "c2VjcmV0"})
    with_tsig = dns.message.from_wire(signed())
    with_tsig.use_tsig(keyring)
    queries = [question(), question(use_edns=False, payload=None), question("."), with_tsig.to_wire()]
    frames = [inward(query, client) for query in queries for client in (CLIENT, CLIENT6)]
    asked, _ = play(engine, frames)
    assert set(reasons(asked)) == {"dns_sent_to_tcp"}
    for frame, outcome in zip(frames, asked, strict=True):
        query, reply = (dns.message.from_wire(message_of(it), keyring=False) for it in (frame, sent(outcome)))
        assert query.is_response(reply)
        assert reply.flags & dns.flags.TC
        assert len(sent(outcome)) <= len(frame) - 11 * (query.edns == 0)
        assert Ether(sent(outcome)).dst == g.INWARD.src


@pytest.mark.parametrize("limit", [True, False])
def test_a_flood_brings_its_victim_fewer_bytes_and_costs_an_authentic_client_nothing(engine, limit):
    kinds = [question(use_edns=False, payload=None), swapped(signed())]
    spoofed = [inward(kind, f"10.1.0.{host}") for host in (1, 2) for kind in kinds] * 50
    later = (NOW + 10 * MILLISECOND, spoofed[0])
    others = [inward(signed()), inward(question(), "10.1.1.1"), later, later]
    asked, _ = play(engine, spoofed + others, limit=limit)
    flood, rest = asked[:200], reasons(asked[200:])
    replies = [sent(it) for it in flood if it.emitted[0][0] == REPLY]
    if limit:
        assert len(replies) == 100 + 100 // 2
        assert sum(map(len, replies)) < 0.75 * sum(map(len, spoofed))
        assert ONWARD not in {it.emitted[0][0] for it in flood}
        assert rest == ["dns_verified", "dns_sent_to_tcp", "dns_sent_to_tcp", "dns_over_rate"]
    else:
        assert reasons(flood).count("dns_legacy") == 100


def test_an_operator_can_let_some_queries_through_without_the_option(engine):
    sources = ["fd00:1:0:1::1", "fd00:1:0:2::1", "fd00:1:0:ff::1", "fd00:1:0:3::1", "fd00:1:0:100::1", CLIENT]
    asked, answered = play(
        engine,
        [*(inward(question(), it) for it in sources), inward(question(), server="10.2.0.54")],
        [outward(answer(question()))],
        servers=(ip_network("10.2.0.53"), ip_network("fd00:2::/64")),
        exempt=(ip_network("10.1.0.0/30"),),
        pass_rate=2,
        reply_rate=1,
        slip=0,
    )
    names = ["legacy", "legacy", "sent_to_tcp", "over_rate", "legacy", "exempt", "other", "unsigned"]
    assert reasons(asked + answered) == [f"dns_{name}" for name in names]


def ways_round():
    query, v4, v6 = question(), g.ip_header(CLIENT, g.SERVERS[4]), g.ip_header(CLIENT6, g.SERVERS[6])
    udp = UDP(sport=4000, dport=53) / query
    raw = bytes(v6 / udp)[40:]
    first, later = fragment(v4 / udp, 32)
    first6, later6 = fragment6(v6 / IPv6ExtHdrFragment() / udp, 80)
    authentication = g.ip_header(CLIENT6, g.SERVERS[6], nh=51) / (bytes([17, 1]) + bytes(10) + raw)
    packets = {
        "dns_fragment": [
            first,
            first6,
            v6 / IPv6ExtHdrFragment() / udp,
            g.ip_header(CLIENT, g.SERVERS[4], flags="MF", proto=17) / b"\x0f\xa0",
            v6 / IPv6ExtHdrFragment(m=1) / IPv6ExtHdrDestOpt(nh=17),
            v6 / IPv6ExtHdrFragment(m=1) / IPv6ExtHdrFragment(offset=1) / udp,
        ],
        "dns_ip_options": [
            g.ip_header(CLIENT, g.SERVERS[4], options=[IPOption_LSRR(routers=["10.9.9.9"])]) / udp,
            v6 / IPv6ExtHdrHopByHop() / udp,
            v6 / IPv6ExtHdrDestOpt() / IPv6ExtHdrDestOpt() / udp,
            authentication,
        ],
        "dns_bad_address": [
            IP(src=CLIENT, dst="255.255.255.255") / udp,
            IP(src="224.0.0.1", dst=g.SERVERS[4]) / udp,
            IPv6(src=CLIENT6, dst="ff02::1") / udp,
            IPv6(src=f"::ffff:{CLIENT}", dst=g.SERVERS[6]) / udp,
            v4 / UDP(sport=0, dport=53) / query,
        ],
        "dns_malformed": [v4 / UDP(sport=4000, dport=53, len=8 + len(query)) / (query + b"more")],
        "dns_sent_to_tcp": [
            IPv6(src="fe80::1", dst="fe80::2") / udp,
            v4 / UDP(sport=1, dport=53, chksum=0) / query,
        ],
        "dns_other": [later, later6, v4 / TCP(dport=53), v4 / UDP(sport=53, dport=4000) / answer(query)],
        "not_ip": [ARP(hwsrc=g.INWARD.src, psrc=CLIENT, pdst=g.SERVERS[4])],
    }
    cases = [(bytes(g.INWARD / it), reason) for reason, each in packets.items() for it in each]
    header, loop = query[:12], b"\xc0\x0c"
    messages = [
        b"",
        header + loop + query[-15:],
        header + b"\x3f" + bytes(5),
        header + b"\x01x" * 128 + query[-16:],
        put(query, 4, b"\0\2"),
        put(query, 10, b"\xff\xff"),
        query + b"\0",
        put(signed(), -30, b"\0\x1d"),
        answer(query),
    ]
    cases += [(inward(it), "dns_malformed") for it in messages]
    pointing_at_itself = put(query[:-11], 10, b"\0\1") + struct.pack(
        "!HHHIH", 0xC000 + len(query) - 11, 1, 1, 0, 0
    )
    plain = inward(query)
    return [
        *cases,
        (inward(pointing_at_itself), "dns_sent_to_tcp"),
        (inward(query, link=Ether(src=g.INWARD.src, dst="ff:ff:ff:ff:ff:ff")), "dns_bad_address"),
        (plain[:12] + b"\x81\0\0\0" * 8 + plain[12:], "dns_sent_to_tcp"),
        (plain[:12] + b"\x81\0\0\0" * 9 + plain[12:], "too_many_tags"),
    ]


def test_there_is_no_way_round_the_guard(engine):
    frames, expected = zip(*ways_round(), strict=True)
    assert reasons(play(engine, frames)[0]) == list(expected)


def test_a_response_that_cannot_take_the_option_is_truncated_and_authenticated(engine):
    def opt_first(query):
        response = answer(query)
        return put(response, 10, b"\0\2") + b"\xc0\x0c" + response[-25:-11]

    def fragments(query, client):
        datagram = UDP(sport=53, dport=4000) / answer(query, 1400)
        header = g.ip_header(g.server_of(client), client)
        pieces = (
            fragment6(header / IPv6ExtHdrFragment() / datagram, 1280)
            if ":" in client
            else fragment(header / datagram, 1000)
        )
        return bytes(g.OUTWARD / pieces[0])

    # The client's UDP size, the one that the server must see, the response, and whether it stays whole.
    cases = [
        (CLIENT, 1232, 1200, lambda q: outward(answer(q, 1200)), True),
        (CLIENT, 1232, 1200, lambda q: outward(answer(q, 1201)), False),
        (CLIENT, 4096, 1440, lambda q: outward(answer(q, 1440)), True),
        (CLIENT6, 4096, 1420, lambda q: outward(answer(q, 1421), CLIENT6), False),
        (CLIENT, 0, 512, lambda q: outward(answer(q, 469, edns=False)), True),
        (CLIENT, 512, 512, lambda q: outward(answer(q, 470, edns=False)), False),
        (CLIENT, 1232, 1200, lambda q: outward(opt_first(q)), False),
        (CLIENT, 4096, 1440, lambda q: fragments(q, CLIENT), False),
        (CLIENT6, 4096, 1420, lambda q: fragments(q, CLIENT6), False),
        (CLIENT, 1232, 1200, lambda q: outward(q[:2] + b"\x80\x01" + bytes(8)), True),
    ]
    queries = [put(question(number=n), -8, case[1].to_bytes(2)) for n, case in enumerate(cases)]
    asked, answered = play(
        engine,
        [inward(signed(query, case[0]), case[0]) for query, case in zip(queries, cases, strict=True)],
        [case[3](query) for query, case in zip(queries, cases, strict=True)],
    )
    for query, case, forwarded, response in zip(queries, cases, asked, answered, strict=True):
        client, size, lowered, _, whole = case
        assert dns.message.from_wire(message_of(sent(forwarded))).payload == lowered
        message = message_of(sent(response))
        assert len(message) <= max(size, 512)
        assert len(sent(response)) <= 14 + 1500
        parsed = dns.message.from_wire(check_response(message, signed(query, client), g.key_of(client)))
        assert response.reason == ("dns_signed" if whole else "dns_signed_truncated")
        assert bool(parsed.flags & dns.flags.TC) != whole


def test_only_the_response_to_a_verified_query_is_signed_and_only_once(engine):
    first, second = (answer(question(number=n)) for n in (1, 2))
    unasked = [outward(first, port=4001), outward(first, "10.1.0.2"), outward(answer(question(number=3)))]
    _, answered = play(
        engine,
        [inward(signed(question(number=n))) for n in (1, 2)] + [inward(swapped(signed(question(number=3))))],
        [*unasked, outward(question()), outward(first), outward(first), (NOW + 10 * SECOND, outward(second))],
    )
    assert reasons(answered) == ["dns_unsigned"] * 3 + ["dns_other", "dns_signed"] + ["dns_unsigned"] * 2


def mutated(frame, chance):
    """Most changes keep the lengths and the IP checksum right, so as to reach the late checks."""
    parsed = parse_frame(frame)
    if isinstance(parsed, Frame) and len(parsed.packet.payload) > 8 and chance.random() < 0.3:
        payload = parsed.packet.payload[: chance.randrange(8, len(parsed.packet.payload))]
        frame = parsed.link + bytes(parsed.packet.with_payload(put(payload, 4, len(payload).to_bytes(2))))
    for _ in range(chance.randrange(3)):
        value = chance.choice([0, 1, 2, 17, 41, 44, 51, 60, 0xC0, chance.randrange(256)])
        frame = put(frame, chance.randrange(len(frame)), bytes([value]))
    parsed = parse_frame(frame)
    return parsed.carrying(parsed.packet.with_checksum()) if isinstance(parsed, Frame) else frame


@pytest.mark.parametrize(
    "settings", [{}, {"verify": False, "cover": "header", "mtu": 576}], ids=["usual", "lax"]
)
def test_mutated_frames_agree_with_the_model(engine, settings):
    chance = random.Random(f"{SEED} {settings}")
    queries, responses = [], []
    hostile = [frame for frame, _ in ways_round()]
    for number in range(int(os.environ.get("PASSGATE_GUARD_FRAMES", "300"))):
        client = chance.choice([CLIENT, CLIENT6])
        query = question(
            "x" * chance.randint(1, 40), number, options=[dns.edns.ECSOption("10.0.0.0", 8)] * (number % 2)
        )
        frame = inward(signed(query, client), client)
        queries += [mutated(frame, chance), frame, mutated(chance.choice(hostile), chance)]
        responses.append(mutated(outward(answer(query, chance.choice([None, 530])), client), chance))
    asked, answered = play(engine, queries, responses, reply_rate=10**6, **settings)
    assert len(set(reasons(asked + answered))) >= 14
    assert all(len(sent(outcome)) <= len(query) for query, outcome in zip(queries, asked, strict=True))
