"""The model plays peers, honest and hostile, against configs/cll-host.click."""

import random
import time
from dataclasses import replace
from ipaddress import IPv4Address, IPv6Address

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from scapy.layers.inet import IP, UDP, fragment
from scapy.layers.inet6 import (
    ICMPv6ND_NA,
    ICMPv6ND_NS,
    ICMPv6ND_RA,
    ICMPv6ND_Redirect,
    ICMPv6NDOptDstLLAddr,
    ICMPv6NDOptSrcLLAddr,
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
)
from scapy.layers.l2 import ARP, Dot1Q
from scapy.utils6 import in6_mactoifaceid

from cll.rig import AUTHORITY, address, datagram, enrol, ethernet, running_host
from passgate.wire.lan.certificate import Certificate, format_line
from passgate.wire.lan.cll import BROADCAST, Kind, check_handshake, check_signed, hello

pytestmark = pytest.mark.lab

PRINTER, GATEWAY, UPGRADED = enrol(1001), enrol(1002), enrol(1003)
LEGACY = " ".join(
    f"{address(it)}{subnet}={it.mac.hex(':')}"
    for it, subnet in [(PRINTER, ""), (GATEWAY, "/16"), (UPGRADED, "")]
)
VICTIM, VICTIM6, OWN6 = "10.0.9.9", "2001:db8::99", "2001:db8::5"


@pytest.fixture(scope="module")
def shared_rig(engine, tmp_path_factory):
    with running_host(engine, tmp_path_factory.mktemp("cll"), enrol(1), LEGACY=LEGACY) as rig:
        yield rig


@pytest.fixture
def rig(shared_rig):
    """Afterwards, a last frame shows that the stack got nothing that the test did not expect."""
    yield shared_rig
    last = datagram(PRINTER, shared_rig.host, b"the end")
    shared_rig.wire.send(last)
    assert shared_rig.delivered() == last
    shared_rig.control.write("state.forget")


def arp(sender, target, operation=1, to=BROADCAST, **fields):
    usual = {"hwsrc": sender.mac, "psrc": str(address(sender)), "pdst": str(address(target))}
    return ethernet(to, sender.mac, ARP(op=operation, **usual | fields), 0x0806)


def arp_reply(sender, target):
    return arp(sender, target, 2, target.mac, hwdst=target.mac)


def flipped(frame, at):
    changed = bytearray(frame)
    changed[at] ^= 1
    return bytes(changed)


def request_for(rig, peer):
    return rig.sent(lambda frame: frame[15] == Kind.REQUEST and frame[18:22] == address(peer).packed)


@pytest.mark.parametrize("encrypt", [False, True])
def test_the_stacks_arp_request_becomes_a_handshake(rig, encrypt):
    host, peer = rig.host, replace(enrol(), encrypt=encrypt)
    rig.stack.send(arp(host, peer))
    request = request_for(rig, peer)
    assert request[:6] == BROADCAST
    assert check_handshake(request, AUTHORITY).encode() == host.credential
    reply, session = peer.reply(request)
    assert rig.judge(reply + b"padding") == "cll_reply_ok"
    assert rig.delivered() == arp_reply(peer, host)
    assert rig.sent_to(peer, Kind.UNICAST) == mirrored(session).seal(hello(peer.mac, host.mac), 0)

    rig.stack.send(datagram(host, peer))
    frame = rig.sent_to(peer, Kind.UNICAST)
    assert frame == mirrored(session).seal(datagram(host, peer), 1)
    assert (b"plain text" in frame) != encrypt
    rig.wire.send(session.seal(datagram(peer, host)))
    assert rig.delivered() == datagram(peer, host)
    state = "encrypted" if encrypt else "authenticated"
    assert f"{peer.mac.hex(':')} {address(peer)} {state} host\n" in rig.control.read("state.peers")
    assert rig.judge(reply) == "cll_unsolicited"


def mirrored(session):
    return replace(session, sending_key=session.receiving_key)


def test_the_timer_repeats_a_request_unchanged(rig):
    peer = enrol()
    rig.control.write("state.connect", str(address(peer)))
    assert request_for(rig, peer) == request_for(rig, peer)


def test_only_the_owner_can_answer_and_only_this_request(rig):
    peer, rival = enrol(), enrol()
    rig.control.write("state.reset")
    rig.stack.send(datagram(rig.host, peer))
    request = rig.sent_to(peer, Kind.REQUEST)
    assert rig.judge(rival.reply(request)[0]) == "cll_unsolicited"
    assert rig.judge(replace(peer, key=rival.key).reply(request)[0]) == "cll_bad_signature"
    same_nonce = rig.host.request(to=peer.mac, nonce=request[30:46])
    assert rig.judge(peer.reply(same_nonce.frame)[0]) == "cll_bad_signature"

    reply, session = peer.reply(request)
    assert rig.judge(reply) == "cll_reply_ok"
    opened = [session.open(rig.sent_to(peer, Kind.UNICAST)) for _ in range(2)]
    assert opened == [hello(peer.mac, rig.host.mac), datagram(rig.host, peer)]
    assert [rig.stats()[it] for it in ("started", "completed", "checks", "failed_checks")] == [1, 1, 3, 2]
    assert len(rig.control.read("state.delays").split()) == 1


def leased(server, **fields):
    client = enrol(issuer=server.key, **{"lease": True, "valid_until": int(time.time()) + 60} | fields)
    return replace(client, credential=client.credential + server.credential)


def test_requests_need_a_good_credential_and_a_fresh_time(rig):
    now, pool = int(time.time()), (IPv4Address("10.0.0.2"), IPv4Address("10.0.3.0"))
    server, stranger = enrol(pool=pool), Ed25519PrivateKey.generate()
    for peer, reason in [
        (leased(server), "request_ok"),
        (leased(server, address=pool[1]), "request_ok"),
        (leased(server, address=pool[1] + 1), "bad_certificate"),
        (leased(server, address=pool[0] - 1), "bad_certificate"),
        (leased(server, router=True), "bad_certificate"),
        (leased(server, mac=b"\2\0\0\1\2\3", ipv6=IPv6Address("2001:db8::ff:fe01:203")), "request_ok"),
        (leased(server, ipv6=IPv6Address("fe80::ff:fe01:203")), "bad_certificate"),
        (leased(server, ipv6=IPv6Address(VICTIM6)), "bad_certificate"),
        (leased(server, ipv6=IPv6Address("2001:db8::")), "bad_certificate"),
        (leased(server, lease=False), "bad_certificate"),
        (leased(server, valid_until=now + 7200), "bad_certificate"),
        (leased(replace(server, key=stranger)), "bad_certificate"),
        (leased(enrol(pool=pool, issuer=stranger)), "bad_certificate"),
        (leased(enrol()), "bad_certificate"),
        (enrol(lease=True), "bad_certificate"),
        (enrol(issuer=stranger), "bad_certificate"),
        (enrol(address=None), "bad_certificate"),
        (enrol(valid_until=now), "expired"),
        (enrol(valid_from=now + 600), "expired"),
        (enrol(valid_until=2**64 - 1), "request_ok"),
        (replace(enrol(), key=stranger), "bad_signature"),
    ]:
        assert rig.judge(peer.request(address(rig.host)).frame) == f"cll_{reason}", peer
    for seconds, reason in [(-200, "stale"), (200, "stale"), (-60, "request_ok"), (60, "request_ok")]:
        attempt = enrol().request(address(rig.host), timestamp=(now + seconds) * 10**9)
        assert rig.judge(attempt.frame) == f"cll_{reason}"
    assert rig.judge(enrol().request(IPv4Address(VICTIM)).frame) == "cll_not_for_us"


def test_a_weak_key_gets_no_session(rig):
    peer = enrol()
    frame = peer.request(address(rig.host)).frame
    unsigned = frame[:46] + bytes(32) + frame[78:-64]
    assert rig.judge(unsigned + peer.key.sign(b"passgate cll 1 request" + unsigned)) == "cll_bad_signature"


def test_unicast_cannot_be_changed_replayed_reflected_or_passed_on(rig):
    host, peer, third = rig.host, enrol(), enrol()
    session, thirds = rig.meet(peer), rig.meet(third)
    frame = session.seal(datagram(peer, host))
    assert {rig.judge(flipped(frame, at)) for at in (27, 28, 44, -1)} == {"cll_bad_tag"}
    assert [rig.judge(frame) for _ in range(2)] == ["cll_unicast_ok", "cll_replayed"]
    assert rig.delivered() == datagram(peer, host)
    assert rig.judge(thirds.seal(datagram(peer, host))) == "cll_no_session"
    assert rig.judge(session.seal(datagram(peer, third))) == "cll_not_for_us"
    assert rig.judge(host.mac + session.seal(datagram(peer, third))[6:]) == "cll_bad_tag"

    rig.stack.send(datagram(host, peer))
    own = rig.sent_to(peer, Kind.UNICAST)
    assert rig.judge(own) == "cll_not_for_us"
    assert rig.judge(host.mac + peer.mac + own[12:]) == "cll_bad_tag"


def test_sequence_numbers_have_64_bits_and_a_window(rig):
    peer = enrol()
    session, inner, top = rig.meet(peer), hello(rig.host.mac, peer.mac), 2**40
    reasons = [
        rig.judge(session.seal(inner, it)) for it in (top, top - 2047, top - 2048, top - 2047, 2 * top)
    ]
    assert reasons == ["cll_control", "cll_control", "cll_replayed", "cll_replayed", "cll_control"]


def test_a_rollover_travels_inside_the_old_session(rig):
    host, peer = rig.host, enrol()
    old = rig.meet(peer)
    rig.control.write("state.rollover")
    reply, new = peer.reply(old.open(rig.sent_to(peer, Kind.UNICAST)))
    assert rig.judge(old.seal(reply)) == "cll_reply_ok"
    assert new.open(rig.sent(lambda it: it[16:20] == new.number.to_bytes(4))) == hello(peer.mac, host.mac)
    for session in (new, old):
        rig.wire.send(session.seal(datagram(peer, host)))
        assert rig.delivered() == datagram(peer, host)


def test_broadcasts_are_signed_and_taken_once(rig):
    host, peer, forger = rig.host, enrol(), enrol()
    inner = datagram(peer, host, to=BROADCAST)
    assert rig.judge(peer.sign(inner, with_credential=False)) == "cll_no_certificate"
    assert rig.judge(forger.sign(inner)) == "cll_bad_certificate"
    frame = peer.sign(inner)
    assert {rig.judge(flipped(frame, at)) for at in (5, 27, 28, -1)} == {"cll_bad_signature"}
    assert [rig.judge(frame + b"pad") for _ in range(2)] == ["cll_signed_ok", "cll_replayed"]
    assert rig.judge(peer.sign(inner, with_credential=False)) == "cll_signed_ok"
    assert [rig.delivered(), rig.delivered()] == [inner, inner]
    assert rig.judge(forger.sign(inner, with_credential=False)) == "cll_bad_signature"
    assert rig.judge(host.sign(datagram(host, peer, to=BROADCAST))) == "cll_not_for_us"

    small, full = (datagram(host, peer, bytes(size), to=BROADCAST) for size in (10, 1420 - 28))
    for frame in (small, full + b"!", full):
        rig.stack.send(frame)
    sent = [rig.sent(lambda it: it[15] == Kind.SIGNED) for _ in range(3)]
    assert [check_signed(it, AUTHORITY) for it in sent[:2]] == [small, hello(BROADCAST, host.mac)]
    assert (len(sent[2]), check_signed(sent[2], AUTHORITY, host.credential)) == (1514, full)


def inner_cases(peer):
    """What a certified host might say: the packet, and its fate from a host and from a router."""
    own, mac, other = str(address(peer)), peer.mac.hex(":"), "02:00:00:00:09:09"
    local = f"fe80::{in6_mactoifaceid(mac)}"
    ok, foreign, dhcp, malformed = (
        ("ok",) * 2,
        ("foreign_source",) * 2,
        ("dhcp_outside",) * 2,
        ("malformed",) * 2,
    )

    def v4(source=own, **fields):
        return IP(src=source, dst="10.0.0.1", **fields)

    def v6(source=local):
        return IPv6(src=source, dst="ff02::1")

    return [
        (ARP(op=2, hwsrc=mac, psrc=own), ok),
        (ARP(op=1, hwsrc=mac, psrc="0.0.0.0"), ok),
        (ARP(op=2, hwsrc=mac, psrc=VICTIM), foreign),
        (ARP(op=1, hwsrc=mac, psrc=VICTIM), foreign),
        (ARP(op=2, hwsrc=other, psrc=own), foreign),
        (ARP(op=2, hwtype=6, hwlen=6, hwsrc=peer.mac, hwdst=bytes(6), psrc=own), malformed),
        (v4(VICTIM) / UDP(), ("foreign_source", "ok")),
        (v4() / UDP(sport=67, dport=68), dhcp),
        (v4(options=b"\1\1\1\1", flags="MF") / UDP(sport=68, dport=67), dhcp),
        (v4(frag=1) / UDP(sport=67, dport=68), dhcp),
        (v4(frag=1) / UDP(sport=67, dport=68, len=99), ok),
        (v4(flags="MF", proto=17) / b"\0\x43", malformed),
        (v4(len=99) / UDP(), malformed),
        (Dot1Q(vlan=0) / v4(VICTIM) / UDP(), ("other_type",) * 2),
        (v6() / UDP(), ok),
        (v6(OWN6) / UDP(), ok),
        (v6(VICTIM6) / UDP(), ("foreign_source", "ok")),
        (v6("fe80::9") / UDP(), foreign),
        (IPv6(src="::", dst=VICTIM6) / UDP(), foreign),
        (v6() / IPv6ExtHdrDestOpt() / UDP(sport=547, dport=546), dhcp),
        (v6() / ICMPv6ND_NA(tgt=OWN6) / ICMPv6NDOptDstLLAddr(lladdr=mac), ok),
        (v6() / ICMPv6ND_NA(tgt=OWN6) / ICMPv6NDOptDstLLAddr(lladdr=other), foreign),
        (v6() / ICMPv6ND_NA(tgt=OWN6) / ICMPv6NDOptDstLLAddr(len=0), malformed),
        (v6() / ICMPv6ND_NA(tgt=VICTIM6), foreign),
        (v6() / IPv6ExtHdrHopByHop() / IPv6ExtHdrDestOpt() / ICMPv6ND_NA(tgt=VICTIM6), foreign),
        (v6() / IPv6ExtHdrFragment() / ICMPv6ND_NA(tgt=OWN6), malformed),
        (v6() / IPv6ExtHdrFragment(m=1) / IPv6ExtHdrDestOpt(nh=58), malformed),
        (v6() / IPv6ExtHdrFragment() / IPv6ExtHdrFragment(offset=1) / ICMPv6ND_NA(tgt=VICTIM6), malformed),
        (v6() / IPv6ExtHdrFragment(offset=9, nh=58) / b"\x88 is only data", ok),
        (v6() / ICMPv6ND_NS(tgt=VICTIM6) / ICMPv6NDOptSrcLLAddr(lladdr=mac), ok),
        (v6(VICTIM6) / ICMPv6ND_NS(tgt=OWN6) / ICMPv6NDOptSrcLLAddr(lladdr=mac), foreign),
        (v6("::") / ICMPv6ND_NS(tgt=OWN6), ok),
        (v6("::") / ICMPv6ND_NS(tgt=VICTIM6), foreign),
        (v6() / ICMPv6ND_RA(), ("not_router", "ok")),
        (v6() / ICMPv6ND_Redirect(), ("not_router", "ok")),
    ]


@pytest.mark.parametrize("router", [False, True])
def test_a_certified_host_speaks_only_for_itself(rig, router):
    peer = enrol(router=router, ipv6=IPv6Address(OWN6))
    session = rig.meet(peer)
    for packet, fates in inner_cases(peer):
        ether_type = {ARP: 0x0806, IP: 0x0800, IPv6: 0x86DD, Dot1Q: 0x8100}[type(packet)]
        for to, protect, ok in [
            (rig.host.mac, session.seal, "unicast_ok"),
            (BROADCAST, peer.sign, "signed_ok"),
        ]:
            inner = ethernet(to, peer.mac, packet, ether_type)
            assert rig.judge(protect(inner)) == f"cll_{fates[router].replace('ok', ok)}", repr(packet)
            if fates[router] == "ok":
                assert rig.delivered() == inner


def test_legacy_hosts_are_no_way_round(rig):
    host, peer, outside = rig.host, enrol(), enrol(address=IPv4Address("192.0.2.7"))
    for frame in (datagram(PRINTER, host), arp(PRINTER, host), datagram(GATEWAY, host, source="192.0.2.7")):
        assert (rig.judge(frame), rig.delivered()) == ("cll_legacy", frame)
    rig.stack.send(arp(host, PRINTER))
    assert rig.delivered() == arp_reply(PRINTER, host)
    rig.stack.send(datagram(host, peer, to=GATEWAY.mac))
    rig.stack.send(datagram(host, outside, to=GATEWAY.mac))
    assert rig.sent(lambda it: it[:6] == GATEWAY.mac) == datagram(host, outside, to=GATEWAY.mac)

    rig.meet(UPGRADED)
    rig.meet(outside)
    for frame, reason in [
        (datagram(peer, host), "unprotected"),
        (datagram(UPGRADED, host), "unprotected"),
        (ethernet(host.mac, PRINTER.mac, IPv6(src="fe80::1", dst="fe80::2") / UDP(), 0x86DD), "unprotected"),
        (datagram(PRINTER, host, source="192.0.2.8"), "foreign_source"),
        (datagram(GATEWAY, host, source=VICTIM), "foreign_source"),
        (datagram(GATEWAY, host, source="192.0.2.7"), "foreign_source"),
        (arp(GATEWAY, host, psrc="192.0.2.8"), "foreign_source"),
        (datagram(GATEWAY, host, port=68), "dhcp_outside"),
    ]:
        assert rig.judge(frame) == f"cll_{reason}"


def test_the_stack_gets_nothing_over_its_mtu(rig):
    host, peer = rig.host, enrol()
    session = rig.meet(peer)
    full, over = (datagram(peer, host, bytes(size - 28)) for size in (1420, 1421))
    assert [rig.judge(session.seal(it)) for it in (over, full)] == ["cll_too_big", "cll_unicast_ok"]
    assert rig.delivered() == full

    plain = datagram(PRINTER, host, random.Random(1).randbytes(1500 - 28))
    assert rig.judge(flipped(plain, 24)) == "cll_malformed"  # splitting must not mend the checksum
    assert rig.judge(arp(PRINTER, host).ljust(1514, b"\0")) == "cll_too_big"
    assert rig.judge(plain) == "cll_legacy"
    pieces = [plain[:14] + bytes(it) for it in fragment(IP(plain[14:]), 1400)]
    assert [rig.delivered(), rig.delivered()] == pieces


def test_a_crash_forgets_sessions_and_no_timestamps(engine, tmp_path):
    host, peer = enrol(1), enrol()
    request, broadcast = peer.request(address(host)).frame, peer.sign(hello(BROADCAST, peer.mac))
    with running_host(engine, tmp_path, host, ENCRYPT="true") as rig:
        assert [rig.judge(request), rig.judge(broadcast)] == ["cll_request_ok", "cll_control"]
        old = rig.meet(peer)
        assert old.encrypted
    with running_host(engine, tmp_path, host) as rig:
        assert [rig.judge(request), rig.judge(broadcast)] == ["cll_replayed", "cll_replayed"]
        assert rig.judge(old.seal(datagram(peer, host))) == "cll_no_session"
        reply, new = peer.reply(rig.sent_to(peer, Kind.REQUEST))
        assert rig.judge(reply) == "cll_reply_ok"
        rig.wire.send(new.seal(datagram(peer, host)))
        assert rig.delivered() == datagram(peer, host)


def test_a_base_certificate_passes_nothing_until_a_lease_comes(engine, tmp_path):
    host, peer = enrol(1, address=None), enrol()
    server = enrol(pool=(IPv4Address("10.0.0.1"),) * 2)
    terms = {"address": IPv4Address("10.0.0.1"), "lease": True, "valid_until": int(time.time()) + 600}
    lease = replace(Certificate.decode(host.credential), **terms).signed_by(server.key)
    with running_host(engine, tmp_path, host) as rig:
        assert rig.control.read("state.address") == ""
        assert rig.judge(peer.sign(hello(BROADCAST, peer.mac))) == "cll_no_certificate"
        assert rig.judge(datagram(peer, server)) == "cll_not_for_us"
        rig.host = replace(host, credential=lease.encode() + server.credential)
        rig.control.write("state.certificate", format_line("certificate", rig.host.credential))
        assert rig.control.read("state.address").split() == ["10.0.0.1", str(lease.valid_until)]
        assert rig.control.read("state.certificate") == format_line("certificate", rig.host.credential)
        rig.meet(peer)


def test_without_its_defences_a_host_takes_it_all(engine, tmp_path):
    host, peer = enrol(1), enrol(issuer=Ed25519PrivateKey.generate(), valid_until=1)
    with running_host(
        engine, tmp_path, host, DISABLE="signatures expiry tags replay addresses dhcp plain"
    ) as rig:
        forged = flipped(rig.meet(peer).seal(datagram(peer, host, source=VICTIM, port=68)), 28)
        reasons = [rig.judge(it) for it in (forged, forged, datagram(peer, host))]
    assert reasons == ["cll_unicast_ok", "cll_unicast_ok", "cll_legacy"]
