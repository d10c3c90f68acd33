"""`pcap audit` and `pcap explain`: each packet's reason, and what the reports make of them."""

import gzip
import json
from collections import Counter
from ipaddress import ip_network

import pytest
from scapy.layers.l2 import Ether

from passgate.dataplane.pcap.explain import SENTENCES
from passgate.dataplane.pcap.on_path import OnPath
from passgate.dataplane.pcap.path import CapturePath, seeded_keys
from passgate.dataplane.pcap.run import process
from passgate.errors import UserError
from passgate.wire.verdicts import VERDICTS
from pcap import border
from pcap.border import FAR, FRAMES, LEGACY, OURS, PEER, US, WITH_STAMPS, between, explained, reasons
from pcap.captures import cooked, cooked_v2, frames_in, passgate, pcap, raw, report
from routefiles.forms import PLAIN, WIDE
from support.engines import ENGINES, engine_or_skip
from vectors.packets import RECEIVER, SENDER, edit, fragment, shimmed, udp

AUDIT = ("--routes", "routes.txt", "--as", "AS64501", "--upgraded", "64502,64504,1.10", "--engine", "builtin")
PATH = ("--path", "1,2,3", "--at", 2, "--seed", 1, "--engine", "builtin")


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # so that a test sees what is left behind
    (tmp_path / "in.pcap").write_bytes(pcap(FRAMES))
    (tmp_path / "routes.txt").write_text(PLAIN)
    return tmp_path


def stamp(directory, frames, path, seed=1, replay=False):
    (directory / "plain").write_bytes(pcap(frames))
    files = directory / "plain", directory / "stamped"
    process(engine_or_skip("builtin"), *files, CapturePath.parse(path), 0, seed, replay)
    return frames_in(directory / "stamped")


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize("as_captured", [False, True])
def test_each_packet_gets_its_own_reason(directory, name, as_captured):
    chosen = border.scenario(directory, as_captured=as_captured)
    # Long enough to span an engine's batches.
    totals, details = explained(directory, pcap(FRAMES * 9), chosen, engine_or_skip(name))
    expected = (border.AS_CAPTURED if as_captured else WITH_STAMPS) * 9
    assert [each["reason"] for each in details] == expected
    assert [each["origin"] for each in details] == border.ORIGINS * 9
    assert totals.reasons == Counter(expected) + Counter(checksum_mended=9)
    assert (totals.wrong_checksums, totals.warnings) == (18, ())


def test_without_upgraded_ases_only_our_own_space_is_defended(directory):
    found = reasons(directory, pcap(FRAMES), upgraded=frozenset(), as_captured=True)
    assert [reason for reason in found if VERDICTS[reason] not in ("legacy", "skipped")] == ["own_source"]


def test_directions(directory):
    leaving = Ether(src=RECEIVER, dst=SENDER)
    frames = [between(OURS, FAR), between(OURS, FAR, link=leaving), between(LEGACY, FAR, link=leaving)]
    assert reasons(directory, pcap(frames)) == ["shim", "shim", "legacy_source"]
    assert reasons(directory, pcap(frames), inbound_only=True) == ["own_source"] * 2 + ["legacy_source"]
    router = bytes.fromhex(RECEIVER.replace(":", ""))
    for link_type, convert in ((1, bytes), (113, cooked), (276, cooked_v2)):
        capture = pcap(map(convert, frames), link_type)
        assert reasons(directory, capture, router_mac=router) == ["own_source", "shim", "not_ours"]
    with pytest.raises(UserError, match="link type has no Ethernet addresses"):
        reasons(directory, pcap(map(raw, frames), 101), router_mac=router)


def test_links_and_customers(directory):
    frames = [between("10.1.9.2", "10.1.9.1"), between("10.1.9.2", OURS), between("10.1.8.1", OURS)]
    assert reasons(directory, pcap(frames)) == ["own_source"] * 3
    subnets = {"link": (ip_network("10.1.9.0/30"),), "customer": (ip_network("10.1.8.0/24"),)}
    assert reasons(directory, pcap(frames), **subnets) == ["control", "link_source", "customer_source"]


@pytest.mark.parametrize(
    ("ours", "arriving"),
    [("local", "own_source"), ("64999_64501", "shared_origin")],
    ids=["local", "anycast"],
)
def test_other_ways_to_own_a_prefix(directory, ours, arriving):
    routes = f"10.1.0.0/16 {ours}\n10.3.0.0/16 {WIDE}\n".encode()
    capture = pcap([between(FAR, OURS), between(OURS, FAR), between(OURS, OURS)])
    assert reasons(directory, capture, routes=routes) == ["destination_ok", "shim", arriving]


def test_stamps_in_the_capture_are_checked_only_with_their_seed(directory):
    frames = stamp(directory, [between(PEER, OURS)], "64502,64501")
    frames += stamp(directory, [between(PEER, FAR)], f"64502,~7,64501,{WIDE}")
    capture = pcap([*frames, between(PEER, OURS), shimmed(4, LEGACY, OURS)])
    assert reasons(directory, capture) == ["has_shim", "has_shim", "destination_ok", "no_key"]
    assert reasons(directory, capture, seed=1, neighbor=7) == [
        "destination_ok",
        "transit_ok",
        "unstamped",
        "no_key",
    ]
    assert reasons(directory, capture, seed=2, neighbor=7)[:2] == ["bad_destination_mac", "bad_transit_mac"]


def test_what_offload_made_is_not_called_dropped(directory):
    frames = [
        between(PEER, OURS, size=65400),
        between(PEER, OURS, size=65500),
        between(OURS, PEER, size=65500),
    ]
    assert reasons(directory, pcap(frames)) == ["destination_ok", "unverifiable", "unverifiable"]


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"asn": 9}, "AS 9 originates nothing in"),
        ({"upgraded": frozenset({7, 8, 64502})}, "2 of the upgraded ASes originate nothing"),
        ({"router_mac": bytes(6)}, "no IP packet was sent by 00:00:00:00:00:00"),
    ],
)
def test_likely_mistakes_get_a_warning(directory, options, warning):
    (found,) = explained(directory, pcap(FRAMES), border.scenario(directory, **options))[0].warnings
    assert warning in found


@pytest.mark.parametrize("name", ENGINES)
def test_explain_on_a_path_agrees_with_verify(directory, name):
    good, other = stamp(directory, [udp(4), fragment(6)], "1,2,3", replay=True)
    # The last two name other parities: the source's in the flags, and the verifier's in the slot.
    changed = [edit(good, "shim", 7), edit(good, "shim", 0, xor=0x10), edit(good, "shim", 20, xor=0x80)]
    frames = [good, good, b"runt", other, udp(4), *changed]
    engine, path = engine_or_skip(name), CapturePath.parse("1,2,3")
    capture = pcap(frames[:1])[:24] + b"".join(pcap([each])[24:] for each in frames)  # all at one time
    totals, details = explained(directory, capture, OnPath(path, 1, 1, replay=True), engine)
    assert [each["reason"] for each in details] == [
        *("transit_ok", "replay_duplicate", "not_ip", "transit_ok", "unstamped", *["bad_transit_mac"] * 3)
    ]
    assert totals == process(engine, directory / "capture", directory / "out", path, 1, 1, replay=True)
    keys = [each["key"] and tuple(each["key"].values())[:5] for each in details]
    held = (1, 2, 0, 0, keys[0][4])
    assert keys == [held, held, None, held, None, held, (1, 2, 1, 0, None), (1, 2, 0, 1, None)]
    others = [explained(directory, capture, OnPath(path, *at), engine)[1][0] for at in ((2, 1), (1, 2))]
    assert len({held[4], *(each["key"]["fingerprint"] for each in others)}) == 3


def test_every_reason_of_a_verifier_has_a_sentence():
    # These need a setting, a state or an unsound packet that no run over a capture has.
    impossible = "truncated bad_header bad_checksum too_many_tags foreign_source fragment fragment_unstamped"
    impossible += " unconfirmed tunnel_policy too_big split unreserved"
    judging = {reason for reason, verdict in VERDICTS.items() if verdict != "passed" and "fpac" not in reason}
    assert judging - set(SENTENCES) == set(impossible.split())


def test_the_audit_as_json(directory):
    before = set(directory.iterdir())
    found = report("audit", "-", *AUDIT, "--as-captured", input=gzip.compress(pcap(FRAMES)))
    verdicts = {"stamped": 2, "verified": 0, "demoted": 3, "dropped": 7, "legacy": 5, "skipped": 3}
    assert (found["packets"], found["verdicts"], found["assumed_stamps"]) == (20, verdicts, 0)
    assert found["directions"]["outbound"]["reasons"] == {"shim": 1, "tunnel": 1, "no_verifier": 1}
    sources = [(each["origin"], each["packets"]) for each in found["sources"]]
    assert sources == [(64502, 7), (WIDE, 2), (US, 1), (None, 3), (64506, 1)]
    assert found["sources"][0]["prefixes"][0] == {
        "prefix": "10.1.128.0/17",
        "packets": 5,
        "verdicts": {"demoted": 2, "dropped": 3},
        "reasons": {"unstamped": 3, "unstamped_to_legacy": 2},
    }
    assert set(directory.iterdir()) == before


def test_the_audit_as_text():
    text = passgate("audit", "in.pcap", *AUDIT, "--top", 2).stdout.decode()
    assert text.startswith(
        "20 packets at the border of AS 64501, with 3 other ASes upgraded, engine builtin\n"
    )
    table = text[text.index("Inbound, by source") :].splitlines()
    assert [" ".join(line.split()) for line in table[1:8]] == [
        "AS 64501 1 0 0 0",
        "10.1.0.0/16 1 0 0 0",
        "AS 64502 0 0 7 0",
        "10.1.128.0/17 0 0 5 0",
        "2001:db8:2::/47 0 0 2 0",
        "and 3 more",
        "Wrong IPv4 checksums: 2 (1 mended, 1 left in skipped packets)",
    ]
    assert "9 packets from upgraded ASes are assumed to be genuine" in text


def test_explain_by_routes():
    found = report("explain", "in.pcap", *AUDIT, "--upgraded", "all", "--only", "dropped,transit_ok")
    assert (found["packets"], sum(found["verdicts"].values())) == (20, 20)
    assert [each["number"] for each in found["details"]] == [8, 9, 10, 16]
    assert found["details"][0]["assumed"]
    assert found["details"][3] == {
        "number": 16,
        "time": "1700000015.000123000",
        "direction": "inbound",
        "source": "10.1.0.2",
        "destination": OURS,
        "origin": US,
        "prefix": "10.1.0.0/16",
        "key": None,
        "assumed": False,
        "verdict": "dropped",
        "reason": "own_source",
        "explanation": "It comes from outside, yet has a source address of this AS.",
    }


def test_explain_shows_a_fingerprint_and_no_key(directory):
    stamp(directory, [between(PEER, OURS)], "1,2,3")
    as_json, text = (
        passgate("explain", "stamped", *PATH, *more).stdout.decode() for more in (["--json"], [])
    )
    fingerprint = json.loads(as_json)["details"][0]["key"]["fingerprint"]
    assert text.splitlines()[1:3] == [
        f"#1 {PEER} > {OURS}, inbound, origin AS 1, key 1>2 parities 0/0 ({fingerprint})",
        "    verified, transit_ok: The MAC in this AS's slot is right.",
    ]
    assert fingerprint[:8] not in seeded_keys(1, 1, 2).stamp.raw.hex()


def test_a_capture_without_packets():
    assert report("explain", "-", *PATH, input=pcap([]))["details"] == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("explain", "in.pcap"), "give --path, --at and --seed"),
        (("explain", "in.pcap", *PATH, "--inbound"), "no option of the other kind"),
        (("explain", "in.pcap", *PATH, "--only", "droped"), "'droped' is no reason"),
        (("audit", "missing", *AUDIT, "--routes", "in.pcap"), "cannot read missing"),
        (("audit", "in.pcap", *AUDIT, "--routes", "in.pcap"), "in.pcap is no MRT table"),
        (("audit", "-", *AUDIT, "--routes", "-"), "only one of"),
        (("audit", "in.pcap", *AUDIT, "--router-mac", "eth0"), "not an Ethernet address"),
        (("audit", "in.pcap", *AUDIT, "--link", "10.1/30"), "--link: '10.1/30'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_is_one_line(words, cause):
    done = passgate(*words, input=b"")
    (line,) = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout, cause in line) == (2, b"", True), line
