"""Seeds in the format of frames.hh. Each target's source numbers its kinds of step and its settings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from ipaddress import IPv4Address, IPv6Address
from itertools import product
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from scapy.layers.l2 import Ether

from passgate.wire.lan.certificate import Certificate
from passgate.wire.lan.cll import BROADCAST, Peer, hello
from passgate.wire.lan.puzzle import Alert, Freshness, Payment, Scheme

Seeds = Iterator[list[bytes]]

_JOIN, _MEND, _SEAL = 0x10, 0x20, 0x40
_LONGEST = 2000  # of a frame; libFuzzer makes inputs as long as its longest seed, and long ones are slow
_DAWN = 1_800_000_000 * 10**9


def _settings(bits: int = 0) -> bytes:
    return bits.to_bytes(2, "little")


def _step(action: int, frame: bytes = b"", pause: int = 0) -> bytes:
    return bytes([action, pause]) + frame


def _batch(action: int, frames: Sequence[bytes]) -> list[bytes]:
    return [_step(action | _JOIN * (n > 0), frame) for n, frame in enumerate(frames)]


def _some(vectors: Sequence[Any]) -> list[bytes]:
    """The frames of a few vectors for each reason and family. Many differ in only one byte."""
    alike = defaultdict(list)
    for vector in vectors:
        if len(vector.frame) <= _LONGEST:
            alike[vector.reason, vector.frame[12:14]].append(vector.frame)
    return [frame for frames in alike.values() for frame in frames[:: 1 + len(frames) // 6]]


def _reserving(state: Any, frames: Sequence[bytes]) -> list[bytes]:
    """The lines of an FPAC table that concern the frames."""
    joined, terms = b"".join(frames), getattr(state, "reservations", ())
    wanted = [it for it in terms if it.source.network_address.packed.rstrip(b"\0") in joined]
    return [replace(state, reservations=tuple(wanted[:4])).lines().encode()] if wanted else []


def router() -> Seeds:
    from_host, at_transit, at_last, at_destination, leaving, on_link, coded, reserve = range(8)
    narrow, numbered, full_payload = 1, 2, 4
    for setup, vectors in import_module("vectors.corpus").BY_SETUP.items():
        asn = getattr(setup.router, "asn", 0)
        if setup.element == "PassportVerify":
            action = {3: at_transit, 4: at_last}.get(asn, at_destination) | _SEAL
        elif setup.element in ("PassportStamp", "PassportSourceCheck", "FpacStamp"):
            action = from_host
        elif setup.element in ("LinkControl", "CaptureCheck"):
            action = on_link | _SEAL * (setup.arguments.get("DIRECTION") == "in")
        else:
            action = coded if setup.element == "FpacClassify" else leaving | _SEAL * (asn == 5)
        has_numbers = getattr(setup.router, "sequence", False) or getattr(setup.router, "replay", None)
        bits = numbered * bool(has_numbers) | full_payload * getattr(setup.router, "full_payload", False)
        frames = _some(vectors)
        small = [frame for frame in frames if len(frame) < 160][:20]
        copies = 2 if action == coded else 1
        for batch, more in [*(([frame] * copies, 0) for frame in frames), (small + small[:2], narrow)]:
            table = [_step(reserve, lines) for lines in _reserving(setup.router, batch)]
            yield [_settings(bits | more), *table, *_batch(action, batch)]


def dns() -> Seeds:
    g, query, response = import_module("piskes.guarding"), 0, 1
    header_only, wide_open = 2, 0b10_0100_0000
    for frame, _ in import_module("piskes.test_dns_guard").ways_round():
        yield [_settings(), _step(query, frame)]
    for client, options in product((g.CLIENT, g.CLIENT6), ({}, {"want_dnssec": True, "pad": 32})):
        question = g.question(**options)
        asked = g.inward(g.signed(question, client), client)
        answers = [g.answer(question), g.answer(question, edns=False), g.answer(question, 1220)]
        for answer, bits, action in product(answers, (0, header_only, wide_open), (0, _MEND | _SEAL)):
            answered = g.outward(answer, client)
            yield [_settings(bits), _step(query | action, asked), _step(response | action, answered)]
        first = import_module("piskes.hosts.world").pieces(Ether(g.outward(answers[2], client)).payload, 64)[
            0
        ]
        yield [_settings(), _step(query, asked), _step(response, g.outward(b"", client)[:14] + first)]
        yield [_settings(), *_batch(query, [asked, g.inward(question, client)] * 8), _step(query, asked, 24)]


def hosts() -> Seeds:
    elements = ("PiskesHostStamp", "PiskesHostVerify", "PiskesIcmpSign", "PiskesIcmpCheck")
    modules = (import_module(f"piskes.hosts.{name}_vectors") for name in ("datagram", "error"))
    for make, version in product([make for module in modules for make in module.SCENES], (4, 6)):
        scene = make(version)
        kind = elements.index(scene.element.replace("Screen", "Sign")) + 4 * (scene.asn == 2)
        settings = _settings((scene.arguments.get("MTU", 1500) < 1500) | ("PUBLIC" in scene.arguments) << 1)
        for frame in _some(scene.vectors):
            yield [settings, _step(kind | _MEND | _SEAL, frame)]
        for n, vector in enumerate(scene.vectors):
            pieces = [it.frame for it in scene.vectors[n : n + 3]]
            if vector.reason == "host_fragment_held" and sum(map(len, pieces)) < 2 * _LONGEST:
                yield [settings, *_batch(kind, pieces)]


def cll_host(number: int, issuer: int = 0xCA, **fields: Any) -> Peer:
    """As in core/lan/cll/testing.hh: a key's seed starts with its host's number."""
    key, authority, issuing = (
        Ed25519PrivateKey.from_private_bytes(bytes([first]) + bytes(31)) for first in (number, 0xCA, issuer)
    )
    mac, address = b"\2\0\0\0\0" + bytes([number]), IPv4Address("10.0.0.0") + number
    certificate = Certificate(mac, key.public_key().public_bytes_raw(), 0, 2**33, address)
    credential = replace(certificate, **fields).signed_by(issuing).encode()
    return Peer(key, credential, authority.public_key().public_bytes_raw())


def cll() -> Seeds:
    inner_rules, from_wire, from_stack, in_session, meet, tick, roll_over, restart = range(8)
    unsigned, encrypted = 1, 0x80
    rig, cases = import_module("cll.rig"), import_module("cll.test_peer")
    own, peer, printer = cll_host(1), cll_host(2, ipv6=IPv6Address(cases.OWN6)), cll_host(7)
    for packet, _ in cases.inner_cases(peer):
        ether_type = {"ARP": 0x0806, "IP": 0x0800, "IPv6": 0x86DD, "Dot1Q": 0x8100}[type(packet).__name__]
        yield [_settings(), _step(inner_rules, rig.ethernet(own.mac, peer.mac, packet, ether_type))]

    leased = cll_host(3, issuer=2, lease=True)
    leased.credential += cll_host(2, pool=(IPv4Address("10.0.0.3"), IPv4Address("10.0.0.9"))).credential
    key = X25519PrivateKey.from_private_bytes(bytes(range(32)))
    request, lease, ours = (
        host.request(IPv4Address(address), timestamp=_DAWN + 1, nonce=bytes(16), key=key).frame
        for host, address in ((peer, "10.0.0.1"), (leased, "10.0.0.1"), (own, "10.0.0.2"))
    )
    reply, session = peer.reply(ours, timestamp=_DAWN, key=key)
    inward, outward = rig.datagram(peer, own), rig.datagram(own, peer)
    to_all = [peer.sign(BROADCAST + inward[6:], timestamp=_DAWN + n, with_credential=n < 1) for n in (0, 1)]
    met = [_step(meet), _step(in_session, hello(own.mac, peer.mac))]
    stories = [
        [_step(from_wire, request), _step(from_wire, request, 18), _step(restart), _step(from_wire, request)],
        [_step(from_wire | _SEAL, lease)],
        [_step(from_stack, outward), _step(tick, pause=19), _step(from_wire | _SEAL, reply)],
        [_step(from_stack, cases.arp(own, peer)), _step(from_wire | _SEAL, request)],
        [_step(from_wire | _SEAL, frame) for frame in to_all],
        [_step(from_wire, session.seal(inward))],
        [*met, _step(in_session, inward), _step(from_stack, outward), _step(tick, pause=31)],
        [*met, _step(roll_over), _step(in_session | _SEAL, reply), _step(in_session | _SEAL, request)],
        [_step(from_stack, rig.datagram(own, peer, bytes(size), to=BROADCAST)) for size in (10, 1150)],
        [_step(from_wire, rig.datagram(printer, own, bytes(1240)))],
        [_step(from_wire, cases.arp(printer, own)), _step(from_stack, rig.datagram(own, printer))],
    ]
    for bits, story in product((0, unsigned, unsigned | encrypted), stories):
        yield [_settings(bits), *story]


def floods() -> Seeds:
    to_guard, to_solver, alert_to_solver, envelope, handshake = range(5)
    datagrams, roots, interactive, paid_only, beacons = 1, 4, 8, 0x100, 0x400
    f = import_module("puzzles.frames")
    for asked in (f.request(bytes(60), 4), f.request(bytes(60), 6), f.handshake(1)):
        plain, inquiry, carrier = f.frame(asked), f.frame(asked, Payment()), datagrams * bool(asked.client)
        for scheme, difficulty, bits in ((Scheme.HASH, 2, carrier), (Scheme.SQRT, 256, carrier | roots)):
            paid = f.paid(asked, difficulty, scheme)
            yield [_settings(bits), *_batch(to_guard | _MEND, [plain, paid, paid, inquiry])]
            alert = f.alert_frame(asked, Alert(scheme, Freshness.CHALLENGE, 1, difficulty, 0, 0, asked.tag))
            yield [_settings(bits | interactive), _step(to_solver, plain), _step(alert_to_solver, alert)]
        for bits in (0, beacons, interactive | paid_only):
            yield [_settings(carrier | bits), *_batch(to_solver | _SEAL, [plain] * 3)]

    requests = [f.handshake(number).data[:50] for number in (1, 2, 3, 3, 4, 5, 6, 7)]
    for discipline in range(3):
        heard = [*_batch(envelope | _SEAL, requests), _step(envelope | _SEAL, requests[0], 17)]
        sent = [_step(handshake, requests[0], pause) for pause in (0, 16, 17, 17)]
        yield [_settings(discipline << 11), *heard, *sent]
    wrapped = import_module("passgate.wire.lan.counterflood").wrap(requests[0], 576)
    yield [_settings(), _step(envelope, wrapped)]
