"""Frames from ever new sources make no element grow: ten times as many take the same memory."""

import struct
from pathlib import Path

import pytest
from scapy.layers.dns import DNS, DNSQR
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment
from scapy.layers.l2 import Ether

from cll.rig import enrol, write_files
from counterflood.simulation import handshake
from elements.stamped import ETHERNET, counts
from passgate.wire.lan.counterflood import wrap
from support.engines import engine_or_skip
from support.memory import run_capped
from support.workbench import write_config

FEW = 10_000
HOST = enrol(1)

# Each frame has its number in place of these four bytes.
MARK = bytes.fromhex("a1b2c3d4")
STRANGER = "02:00:a1:b2:c3:d4"
HEADER = IPv6(src="2001:a1b2:c3d4::1", dst="3fff::1")
QUERY = ETHERNET / HEADER / UDP(sport=4000, dport=53) / DNS(qd=DNSQR(qname="example.org"))
PIECE = ETHERNET / HEADER / IPv6ExtHdrFragment(nh=17, m=1) / bytes(200)
SEALED = HOST.mac + bytes(Ether(src=STRANGER, dst=STRANGER, type=0x88B5))[6:] + b"\1\3" + bytes(60)
OUTGOING = (
    Ether(dst=STRANGER, src=HOST.mac.hex(":")) / IPv6(src="3fff::1", dst="3fff::2") / UDP() / bytes(200)
)

PISKES = "s :: PiskesState(1);"
CLL = "s :: CLLState(AUTHORITY ca.pub, CERTIFICATE host.cert, KEY host.key, RETRY 60s);"

# What else the config needs, the element, the frame, and the reason that shows the element at its limit.
FLOODS = {
    "DNS guard": (PISKES + "e[1] -> Discard;", "DnsGuard(s)", QUERY, "dns_sent_to_tcp"),
    "middlebox, arriving": (
        PISKES,
        "PiskesHostVerify(s, HOSTS 3fff::/20, PEERS 2001::/16)",
        PIECE,
        "host_fragment_held",
    ),
    "middlebox, leaving": (
        PISKES,
        "PiskesHostStamp(s, HOSTS 2001::/16, PEERS 3fff::/20)",
        PIECE,
        "host_fragment_held",
    ),
    "link layer, arriving": (CLL + "e[1] -> Discard;", "CLLReceive(s)", SEALED, "cll_no_session"),
    "link layer, leaving": (CLL + "e[1] -> Discard;", "CLLSend(s)", OUTGOING, "cll_full"),
    "counter-flooding": (
        "s :: CounterFloodState(MTU 576, DIGESTS 4096, CLOCK packets);",
        "CounterFloodReceive(s)",
        wrap(handshake(int.from_bytes(MARK)), 576),
        "flood_queued",
    ),
    "puzzle guard": ("", "PuzzleGuard(PORTS 53, CLOCK packets)", QUERY, "puzzle_outbid"),
    "puzzle solver": ("", "PuzzleSolver(PORTS 53)", QUERY, "puzzle_free"),
}


def write_flood(frame, count):
    """All within one instant, so that nothing expires."""
    before, after = (struct.pack("=4I", 1, 0, len(frame), len(frame)) + frame).split(MARK)
    with Path("in.pcap").open("wb") as file:
        file.write(struct.pack("=I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        file.writelines(before + number.to_bytes(4) + after for number in range(2, count + 2))


@pytest.mark.parametrize("flood", FLOODS)
def test_ten_times_the_sources_take_the_same_memory(flood):
    rest, element, frame, reason = FLOODS[flood]
    write_files(Path(), HOST)
    config = write_config(
        f"require(passgate); FromDump(in.pcap, STOP true) -> e :: {element} -> Discard; {rest}"
    )
    peaks = []
    for count in (FEW, 10 * FEW):
        write_flood(bytes(frame), count)
        done = run_capped(engine_or_skip("builtin").command(config, handlers=["e.reasons"]), 300)
        assert (done.returncode, done.stderr) == (0, "")
        assert counts(done.stdout)[reason] > 0.9 * count
        peaks.append(done.peak_mb)
    Path("in.pcap").unlink()

    assert peaks[1] < peaks[0] + 2.5  # a huge page may come or go; 32 bytes a source would be more
