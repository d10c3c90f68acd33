"""Every engine makes and accepts the frozen Passport and FPAC packets.

The tables are literal text, so these tests freeze version 1 of their languages too.
"""

from ipaddress import ip_network
from pathlib import Path

from scapy.utils import RawPcapWriter

from compat.frozen import FROZEN
from passgate.wire import model
from passgate.wire.keys import Key
from support.workbench import read_capture, write_config
from wire import test_golden as shims
from wire import test_golden_fpac as codes

SOURCES, DESTINATIONS = ("192.0.2.0/24", "2001:db8:1::/48"), ("198.51.100.0/24", "2001:db8:2::/48")
TRANSIT_KEY, DESTINATION_KEY = "000102030405060708090a0b0c0d0e0f", "101112131415161718191a1b1c1d1e1f"
FURTHER_KEY = "202122232425262728292a2b2c2d2e2f"
PLAIN = bytes(12) + bytes.fromhex("0800" + shims.GOLDEN["IPv4, shim mode"].before)


def play(engine, state, element, frame):
    """The frame's reason, and what leaves by output 0."""
    with RawPcapWriter("in.pcap", linktype=1) as writer:
        writer.write_header(None)
        writer.write_packet(frame, sec=shims.NOW // 10**9, usec=0)
    config = f"""require(passgate); state :: {state};
        FromDump(in.pcap, STOP true) -> element :: {element} -> ToDump(out.pcap);"""
    reason, _ = engine.run(write_config(config), handlers=["element.reasons"])["element.reasons"].split()
    return reason, read_capture("out.pcap")


def passport_state(asn, to_source, to_destination, keys, more=""):
    paths = dict.fromkeys(SOURCES, to_source) | dict.fromkeys(DESTINATIONS, to_destination)
    Path("routes").write_text("version 1\n" + "".join(f"route {it} {path}\n" for it, path in paths.items()))
    Path("keys").write_text(f"version 1\n{keys}\n")
    return f"PassportState({asn}, ROUTES routes, KEYS keys, CLOCK packets, {more})"


def stamp(engine, frame, more, path="64501 64502 64503"):
    keys = f"""parity 1
        peer 64502 parity=1 stamp1={TRANSIT_KEY}
        peer 64503 parity=0 stamp1={DESTINATION_KEY}
        peer 64504 parity=0 stamp1={FURTHER_KEY}"""
    state = passport_state(64500, "local", path, keys, f"STAMPER 5, NONCE 7, {more}")
    return play(engine, state, "PassportStamp(state)", frame)[1]


def in_transit(engine, frame):
    state = passport_state(64502, "64501 64500", "64503", f"peer 64500 parity=1 verify11={TRANSIT_KEY}")
    return play(engine, state, "PassportVerify(state, NEIGHBOR 64501)", frame)


def at_the_destination(engine, frame):
    keys = f"peer 64500 parity=1 verify10={DESTINATION_KEY}"
    state = passport_state(64503, "64502 64501 64500", "local", keys)
    return play(engine, state, "PassportVerify(state, NEIGHBOR 64502) -> PassportStrip(state)", frame)


def test_the_shims_are_made_verified_and_stripped(engine):
    for name, golden in shims.GOLDEN.items():
        before, after = (bytes(12) + bytes.fromhex(golden.ether_type + it) for it in golden[1:3])
        assert stamp(engine, before, f"SEQUENCE {str(bool(golden.sequence)).lower()}") == [after], name
        reason, [forwarded] = in_transit(engine, after)
        assert reason == "transit_ok", name
        assert at_the_destination(engine, forwarded) == ("destination_ok", [before]), name


def test_short_slots_and_a_mac_of_the_full_payload(engine):
    frozen = FROZEN["shim_two_slots_flag_f"]
    state = shims.stamper(sequence=False)
    paths = {SOURCES[0]: (64500,), DESTINATIONS[0]: (64501, 64502, 64504, 64503)}
    state.routes = model.RouteTable({ip_network(it): model.Route(path) for it, path in paths.items()})
    state.peers[64504], state.full_payload = model.Peer(0, {1: Key(bytes.fromhex(FURTHER_KEY))}), True
    assert model.stamp(PLAIN, state).emitted == ((0, frozen),)
    assert stamp(engine, PLAIN, "FULL_PAYLOAD true", "64501 64502 64504 64503") == [frozen]
    assert in_transit(engine, frozen)[0] == "transit_ok"


def test_the_fpac_codes_are_made_admitted_and_stripped(engine):
    for golden in codes.GOLDEN:
        before = bytes(12) + bytes.fromhex(codes.BEFORE[golden.version])
        headers = golden.around.format(addresses=codes.ADDRESSES[golden.version], code=golden.code)
        after = bytes(12) + bytes.fromhex(headers + codes.UDP)
        source, to = (prefixes[golden.version == 6] for prefixes in (SOURCES, DESTINATIONS))
        Path("reservations").write_text(
            f"version 1\nreserve {source} 7 to={to} rate=500000 secret1={codes.SECRET.hex()} senders=3 "
            f"profile={golden.profile} {'attached' * golden.attached} send=1 tag=2 count=1030\n"
        )
        state = "FpacState(RESERVATIONS reservations)"
        assert play(engine, state, "FpacStamp(state)", before) == ("fpac_stamped", [after])
        assert play(engine, state, "FpacClassify(state) -> FpacStrip(state)", after) == ("fpac_ok", [before])
