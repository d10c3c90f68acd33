"""The Wireshark dissector, run by tshark on the reference model's packets."""

import json
import os
import subprocess
from dataclasses import replace
from ipaddress import IPv4Address, IPv6Address

import pytest
from scapy.layers.dns import DNS, DNSQR
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, ICMPv6TimeExceeded, IPv6ExtHdrDestOpt
from scapy.utils import RawPcapWriter

from passgate.bundle import CONFIGS
from passgate.wire import shim
from passgate.wire.attribute import KeyAttribute
from passgate.wire.keys import PublicValue
from passgate.wire.model.fpac.placement import code_of
from passgate.wire.model.frame import parse_frame
from passgate.wire.model.stamped import Stamped
from vectors import packets, reservations
from vectors.corpus import CORPUS
from vectors.packets import frame, ip, stamped
from vectors.world import DESTINATION, LEGACY, SOURCE, STUB, VERSIONS

DISSECTOR = CONFIGS / "wireshark" / "passgate.lua"
ALWAYS = ("frame.protocols", "_ws.lua.error", "passport.malformed")


@pytest.fixture
def tshark(tmp_path):
    def dissect(frames, *fields, options=(), script=True, snap=None):
        """For each frame, a dictionary that has a list of values for each field that occurs."""
        with RawPcapWriter(str(tmp_path / "in.pcap"), linktype=1) as writer:
            writer.write_header(None)
            for data, length in zip(frames, snap or [None] * len(frames), strict=True):
                writer.write_packet(data[:length], sec=0, usec=0, wirelen=len(data))
        command = ["tshark", "-n", "-r", tmp_path / "in.pcap", "-T", "json"]
        if script:
            command += ["-X", f"lua_script:{DISSECTOR}"]
        command += [f"-e{field}" for field in (*(ALWAYS if script else ALWAYS[:1]), *fields)]
        command += [f"-o{option}" for option in options]
        # An empty home keeps the user's own plug-ins and preferences out.
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0 and "Lua" not in done.stderr, done.stderr
        found = [packet["_source"]["layers"] for packet in json.loads(done.stdout)]
        assert [number for number, packet in enumerate(found) if "_ws.lua.error" in packet] == []
        return found

    return dissect


def first(packet, field):
    """As a number, however this version of tshark writes truth."""
    value = packet[field][0]
    return int({"True": 1, "False": 0}.get(value, value))


def layers(packet):
    return packet["frame.protocols"][0].removeprefix("eth:ethertype:").split(":")


@pytest.fixture(scope="module")
def corpus():
    """Every frame of the vectors, and the IP packet in it if it is sound."""
    frames = dict.fromkeys(vector.frame for vector in CORPUS)
    parsed = {data: parse_frame(data) for data in frames}
    return {data: None if isinstance(it, str) else it.packet for data, it in parsed.items()}


FLAGS = {
    "passport.demoted": shim.DEMOTED,
    "passport.parity": shim.SOURCE_PARITY,
    "passport.has_sequence": shim.SEQUENCE,
    "passport.tunnel": shim.TUNNEL,
    "passport.full_payload": shim.FULL_PAYLOAD,
    "passport.may_fragment": shim.MAY_FRAGMENT,
}


def numbers_of(header):
    return {name: int(bool(header.flags & flag)) for name, flag in FLAGS.items()} | {
        "passport.count": len(header.slots),
        "passport.index": header.index,
        "passport.finished": header.finished,
        "passport.next": header.next_protocol,
        "passport.stamper": header.nonce >> shim.NONCE_COUNTER_BITS,
        "passport.counter": header.nonce % 2**shim.NONCE_COUNTER_BITS,
    }


def test_it_reads_and_judges_every_shim_as_the_model_does(tshark, corpus):
    fields = (*numbers_of(shim.Shim(0, 0, 0, ())), "passport.sequence", "passport.mac", "passport.slot")
    found = tshark(list(corpus), *fields, options=["ip.defragment:FALSE"])
    seen, malformed = [], 0
    for packet, shown in zip(corpus.values(), found, strict=True):
        if not packet or packet.protocol != shim.DEFAULT_PROTOCOL:
            continue
        if not (parsed := Stamped.parse(packet, shim.DEFAULT_PROTOCOL)):
            # Wireshark calls no dissector for an empty payload, or one that lacks its beginning.
            if packet.payload and not (packet.version == 4 and packet.fragment_field & 0x1FFF):
                assert "passport.malformed" in shown, bytes(packet).hex()
                malformed += 1
            continue
        header, expected = parsed.shim, numbers_of(parsed.shim)
        assert "passport.malformed" not in shown, bytes(packet).hex()
        assert {name: first(shown, name) for name in expected} == expected
        assert shown["passport.mac"][0] == header.destination_mac.hex()
        assert shown.get("passport.slot", [])[: len(header.slots)] == [slot.hex() for slot in header.slots]
        if header.flags & shim.SEQUENCE:
            assert first(shown, "passport.sequence") == header.sequence
        seen.append(expected)
    assert malformed >= 20
    assert all({numbers[name] for numbers in seen} == {0, 1} for name in [*FLAGS, "passport.finished"])


def test_it_finds_every_code_that_the_model_does(tshark, corpus):
    frames = [data for data, packet in corpus.items() if packet]
    found = tshark(frames, "fpac.number", "fpac.epoch", "fpac.profile", "fpac.nonce", "fpac.block")
    kinds = set()
    for data, shown in zip(frames, found, strict=True):
        if code := code_of(corpus[data]):
            assert (first(shown, "fpac.number"), first(shown, "fpac.epoch")) == (code.number, code.epoch)
            assert (shown["fpac.nonce"][0], shown["fpac.block"][0]) == (code.nonce.hex(), code.block.hex())
            kinds.add((corpus[data].version, shown["fpac.profile"][0], len(code.block)))
        elif sum(layer in ("ip", "ipv6") for layer in layers(shown)) == 1:
            assert "fpac.number" not in shown, data.hex()
    assert kinds == {
        (version, *profile) for version in VERSIONS for profile in [("aes", 16), ("blowfish", 8)]
    }


def query(version, destination=DESTINATION):
    question = DNS(qd=DNSQR(qname="example.org"))
    return frame(ip(version, SOURCE, destination) / UDP(sport=40000, dport=53) / question)


def test_payloads_still_decode_and_their_checksums_hold(tshark):
    request = TCP(sport=40000, dport=80, flags="PA") / b"GET /index HTTP/1.1\r\nHost: a\r\n\r\n"
    frames = [
        stamped(data)
        for version in VERSIONS
        for to in (DESTINATION, STUB)
        for data in (query(version, to), frame(ip(version, SOURCE, to) / request))
    ]
    fields = ("dns.qry.name", "http.request.uri", "udp.checksum.status", "tcp.checksum.status")
    options = ["udp.check_checksum:TRUE", "tcp.check_checksum:TRUE"]
    found = tshark(frames, *fields, "passport.tunnel", options=options)
    assert [first(packet, "passport.tunnel") for packet in found] == [0, 0, 1, 1] * 2
    for dns, http in zip(found[::2], found[1::2], strict=True):
        assert (dns["dns.qry.name"], dns["udp.checksum.status"]) == (["example.org"], ["1"])
        assert (http["http.request.uri"], http["tcp.checksum.status"]) == (["/index"], ["1"])
    assert not any(field in packet for packet in tshark(frames, *fields, script=False) for field in fields)


def test_ipv6_headers_decode_behind_the_shim_and_hide_one_behind_them(tshark):
    behind = stamped(frame(ip(6) / IPv6ExtHdrDestOpt() / ICMPv6EchoRequest()))
    hidden = frame(ip(6) / IPv6ExtHdrDestOpt(nh=253) / bytes(shim.Shim(0, 59, 0, ())))
    found = tshark([behind, hidden], "passport.version")
    assert layers(found[0]) == ["ipv6", "passport", "ipv6.dstopts", "icmpv6"]
    assert "passport.version" not in found[1]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_quote_or_a_capture_may_end_anywhere(tshark, version):
    terms = reservations.reservation(version, 9, to=STUB)
    coded = reservations.coded(packets.udp(version, reservations.sender(terms), STUB, size=60), terms)
    whole = stamped(coded)
    packet = parse_frame(whole).packet
    start, end = len(packet.header), len(packet.header) + shim.Shim.parse(packet.payload).size
    error = ip(version, LEGACY, SOURCE) / (ICMP(type=11) if version == 4 else ICMPv6TimeExceeded())
    lengths = range(1, packet.size + 1)
    fields = ("passport.cut_short", "passport.mac", "udp.dstport", "fpac.number")
    quotes = [frame(error / bytes(packet)[:length]) for length in lengths]
    snap = [None] * len(lengths) + [14 + length for length in lengths]
    found = tshark(quotes + [whole] * len(lengths), *fields, snap=snap)
    for shown in (found[: len(lengths)], found[len(lengths) :]):
        assert not any("passport.malformed" in packet for packet in shown)
        cut = [
            length for length, packet in zip(lengths, shown, strict=True) if "passport.cut_short" in packet
        ]
        assert [length for length in cut if length > start] == list(range(start + 1, end))
        assert (shown[-1]["udp.dstport"], shown[-1]["fpac.number"]) == (["40001"], ["9", "9"])


NEW, OLD = PublicValue(bytes(range(32))), PublicValue(bytes(range(32, 64)))
KEY = KeyAttribute(4200000000, 1700000000, 1, NEW, OLD, IPv4Address("10.1.0.1"), IPv6Address("2001:db8::1"))
KEY_FIELDS = {
    "passport_key.as": "4200000000",
    "passport_key.serial": "1700000000",
    "passport_key.parity": "1",
    "passport_key.new": NEW.raw.hex(),
    "passport_key.old": OLD.raw.hex(),
    "passport_key.endpoint4": "10.1.0.1",
    "passport_key.endpoint6": "2001:db8::1",
}


def update(value, flags=0xC0, code=255):
    attributes = (
        b"\x40\x01\x01\x00" + bytes([flags, code]) + len(value).to_bytes(2 if flags & 0x10 else 1) + value
    )
    body = bytes(2) + len(attributes).to_bytes(2) + attributes + b"\x10\x0a\x01"
    return b"\xff" * 16 + (19 + len(body)).to_bytes(2) + b"\x02" + body


def session(*segments):
    frames, sent = [], 0
    for segment in segments:
        frames.append(
            frame(
                IP(src="10.0.0.1", dst="10.0.0.2")
                / TCP(sport=40000, dport=179, flags="PA", seq=sent)
                / segment
            )
        )
        sent += len(segment)
    return frames


def keys_in(packet):
    return {name: values for name, values in packet.items() if name.startswith("passport_key")}


def test_the_key_attribute(tshark):
    value, expected = KEY.encode(), {name: [text] for name, text in KEY_FIELDS.items()}
    bare = replace(KEY, old=None, endpoint4=None, endpoint6=None).encode()
    segments = {
        "plain": update(value),
        "partial, extended and longer": update(value + b"more", flags=0xF0),
        "first half": update(value)[:70],
        "second half": update(value)[70:],
        "two": update(value) * 2,
        "bare": update(bare),
        "foreign": update(b"PGKY\x02" + value[5:]) + update(b"") + update(b"PG") + update(value, code=250),
        "short": update(value[:99]),
        "loopback": update(replace(KEY, endpoint4=IPv4Address("127.0.0.1")).encode()),
        "link-local": update(replace(KEY, endpoint6=IPv6Address("febf::1")).encode()),
    }
    shown = tshark(session(*segments.values()), *KEY_FIELDS, "passport_key.malformed")
    found = dict(zip(segments, map(keys_in, shown), strict=True))
    assert found["plain"] == found["partial, extended and longer"] == found["second half"] == expected
    assert found["two"] == {name: values * 2 for name, values in expected.items()}
    assert list(found["bare"]) == list(KEY_FIELDS)[:4]
    assert found["foreign"] == found["first half"] == {}
    malformed = [name for name, fields in found.items() if "passport_key.malformed" in fields]
    assert malformed == ["short", "loopback", "link-local"]


def test_preferences_move_the_protocol_and_the_type_code(tshark):
    shimmed = [frame(ip(4, proto=number) / bytes(shim.Shim(0, 59, 7, ()))) for number in (253, 254)]
    updates = session(update(KEY.encode()), update(KEY.encode(), code=250))
    options = ["passport.protocol:254", "passport.attribute_type:250"]
    found = tshark(shimmed + updates, "passport.counter", "passport_key.as", options=options)
    assert [packet.get("passport.counter") for packet in found[:2]] == [None, ["7"]]
    assert [packet.get("passport_key.as") for packet in found[2:]] == [None, ["4200000000"]]
