"""Packets that freeze version 1 of the format. If one of these must change, the version must too.

Each MAC input is written out from the tables of the wire-format page, and its CMAC is taken here, so the
frozen bytes do not rest on the model alone. The corpus holds the engines to the model.
"""

from ipaddress import ip_network
from typing import NamedTuple

import pytest
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC

from passgate.wire import model
from passgate.wire.keys import Key

TRANSIT_KEY, DESTINATION_KEY = bytes(range(16)), bytes(range(16, 32))
SOURCE6, DESTINATION6 = "20010db8000100000000000000000001", "20010db8000200000000000000000002"
NOW = 1_700_000_000 * 10**9
HOP_BY_HOP_CODE = "1e0e6007 01020304 1112131415161718 0104 00000000"


class Golden(NamedTuple):
    ether_type: str
    before: str
    after: str
    # The MAC input, with {role} for byte 3 and {previous} for bytes 12 to 15.
    mac_input: str
    sequence: str = ""  # the number at NOW, with flag S


GOLDEN = {
    "IPv4, shim mode": Golden(
        "0800",
        "45b8 0020 1234 0000 4011 7baa c0000201 c6336402  9c40 0035 000c 0000 64617461",
        "45b80038 12344000 40fd3aa6 c0000201 c6336402 "
        "51010011 14000007 37c219e4 961f934a ac1842e8 1b848a93 "
        "9c400035 000c0000 64617461",
        "51 01 11 {role} 14000007 00000000 {previous}"
        "c0000201 c6336402 0020 1234 4000 14 00  9c400035000c0000 00000000 00000000",
    ),
    "IPv4, tunnel mode": Golden(
        "0800",
        "45b8 0017 1234 0002 4011 7bb1 c0000201 c6336402  656e64",
        "45b80043 12344000 40fd3a9b c0000201 c6336402 "
        "54010004 14000007 5702889f ace5280a fc175436 278b2b6b "
        "45b80017 12340002 40117bb1 c0000201 c6336402 656e64",
        "54 01 11 {role} 14000007 00000000 {previous}"
        "c0000201 c6336402 0017 1234 4000 14 00  656e640000000000 c6336402 12340002",
    ),
    "IPv6, shim mode": Golden(
        "86dd",
        f"6b812345 0014 00 40 {SOURCE6} {DESTINATION6}  11 00 010400000000  9c40 0035 000c 0000 64617461",
        f"6b812345 002c0040 {SOURCE6} {DESTINATION6} fd000104 00000000 "
        "50010011 14000007 2924bfed 8968c906 9dd0b0da a7bbe51f "
        "9c400035 000c0000 64617461",
        "50 01 11 {role} 14000007 00000000 {previous}"
        f"{SOURCE6} {DESTINATION6}  9c400035000c0000 0014 000000000000",
    ),
    "IPv6, tunnel mode": Golden(
        "86dd",
        f"6b812345 000b 2c 40 {SOURCE6} {DESTINATION6}  11 00 0010 0a0b0c0d  656e64",
        f"6b812345 004bfd40 {SOURCE6} {DESTINATION6} "
        "54010029 14000007 7412a0d9 4a4de464 c9d1d613 7f98b50a "
        f"6b812345 000b2c40 {SOURCE6} {DESTINATION6} 11000010 0a0b0c0d 656e64",
        "54 01 11 {role} 14000007 00000000 {previous}"
        f"{SOURCE6} {DESTINATION6}  656e640000000000 000b 00100a0b0c0d  {DESTINATION6}",
    ),
    "IPv4, flag S": Golden(
        "0800",
        "45b8 0020 1234 0000 4011 7baa c0000201 c6336402  9c40 0035 000c 0000 64617461",
        "45b8003c 12344000 40fd3aa2 c0000201 c6336402 "
        "59010011 14000007 94ca2400 486a0a69 64d21d35 9d783556 eb2a9e35 "
        "9c400035 000c0000 64617461",
        "59 01 11 {role} 14000007 94ca2400 {previous}"
        "c0000201 c6336402 0020 1234 4000 14 00  9c400035000c0000 00000000 00000000",
        "94ca2400",
    ),
    "IPv6, flag S, and an FPAC code copied to the tunnel": Golden(
        "86dd",
        f"6b812345 0023 00 40 {SOURCE6} {DESTINATION6}  2c02 {HOP_BY_HOP_CODE}  11 00 0010 0a0b0c0d  656e64",
        f"6b812345 007f0040 {SOURCE6} {DESTINATION6} fd02 {HOP_BY_HOP_CODE} "
        "5c010029 14000007 94ca2400 58714901 9d7d8026 dd4c9b8e b9496226 "
        f"6b812345 00230040 {SOURCE6} {DESTINATION6} 2c02 {HOP_BY_HOP_CODE} 11000010 0a0b0c0d 656e64",
        "5c 01 11 {role} 14000007 94ca2400 {previous}"
        f"{SOURCE6} {DESTINATION6}  656e640000000000 0023 00100a0b0c0d  {DESTINATION6}",
        "94ca2400",
    ),
}


def stamper(sequence):
    """AS 64500, of parity 1, behind legacy 64501; then 64502 of parity 1, and 64503 of parity 0."""
    ours, theirs = model.Route((64500,)), model.Route((64501, 64502, 64503))
    routes = {
        "192.0.2.0/24": ours,
        "2001:db8:1::/48": ours,
        "198.51.100.0/24": theirs,
        "2001:db8:2::/48": theirs,
    }
    peers = {64502: model.Peer(1, {1: Key(TRANSIT_KEY)}), 64503: model.Peer(0, {1: Key(DESTINATION_KEY)})}
    table = model.RouteTable({ip_network(prefix): route for prefix, route in routes.items()})
    return model.State(64500, table, peers, parity=1, stamper=5, counter=7, sequence=sequence)


def mac_field(key, message, parity):
    cmac = CMAC(AES(key))
    cmac.update(bytes.fromhex(message))
    tag = cmac.finalize()
    return bytes([tag[0] & 0x7F | parity << 7]) + tag[1:8]


@pytest.mark.parametrize("golden", GOLDEN.values(), ids=GOLDEN)
def test_the_model_gives_the_frozen_bytes(golden):
    link = bytes(12) + bytes.fromhex(golden.ether_type)
    outcome = model.stamp(link + bytes.fromhex(golden.before), stamper(bool(golden.sequence)), now=NOW)
    assert outcome.emitted == ((0, link + bytes.fromhex(golden.after)),)


@pytest.mark.parametrize("golden", GOLDEN.values(), ids=GOLDEN)
def test_the_frozen_macs_follow_from_the_documented_input(golden):
    family = golden.before[0]
    destination = mac_field(
        DESTINATION_KEY, golden.mac_input.format(role=f"{family}2", previous="00000000"), 0
    )
    slot = mac_field(TRANSIT_KEY, golden.mac_input.format(role=f"{family}1", previous="0000fbf5"), 1)
    assert bytes.fromhex("14000007" + golden.sequence) + destination + slot in bytes.fromhex(golden.after)
