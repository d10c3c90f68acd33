"""The Scapy layers and the model's bytes agree with the tables of the wire-format and FPAC pages."""

import pytest
from scapy.layers.inet import IP, UDP, IPOption_Router_Alert
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6, IPv6ExtHdrHopByHop, RouterAlert

from passgate.wire.fpac_option import Code
from passgate.wire.layers import FpacHopByHopOption, FpacOption, Passport
from passgate.wire.shim import Shim

SHIMS = [
    ({}, "40 00 00 3b 00000000 0000000000000000"),
    (
        {
            "flags": "DM",
            "index": 1,
            "nh": 6,
            "stamper": 63,
            "nonce": 1,
            "mac": b"12345678",
            "slots": [b"abcdefgh"],
        },
        "61 01 01 06 fc000001 3132333435363738 6162636465666768",
    ),
    (
        {"flags": "PSF", "seq": 0x0A0B0C0D, "slots": [b"abcd", b"efgh"]},
        "5a 02 00 3b 00000000 0a0b0c0d 0000000000000000 61626364 65666768",
    ),
    ({"flags": "T", "index": 255, "nh": 4}, "44 00 ff 04 00000000 0000000000000000"),
]


@pytest.mark.parametrize(("fields", "expected"), SHIMS)
def test_layout(fields, expected):
    raw = bytes.fromhex(expected)
    assert bytes(Passport(**fields)) == raw
    dissected = Passport(raw)
    assert all(getattr(dissected, name) == value for name, value in fields.items())
    shim = Shim.parse(raw + b"payload")
    assert (bytes(shim), shim.size, list(shim.slots)) == (raw, len(raw), fields.get("slots", []))
    assert all(Shim.parse(raw[:size]) is None for size in range(len(raw)))


@pytest.mark.parametrize(
    "layers",
    [
        [IP, Passport, UDP],
        [IP, Passport, IP, UDP],
        [IPv6, Passport, ICMPv6EchoRequest],
        [IPv6, IPv6ExtHdrHopByHop, Passport, UDP],
        [IPv6, Passport, IPv6, UDP],
    ],
)
def test_scapy_finds_every_layer(layers):
    packet = layers[0]()
    for layer in layers[1:]:
        packet /= layer()
    assert layers[0](bytes(packet)).layers() == layers


@pytest.mark.parametrize("block", [bytes(range(16)), bytes(range(8))])
def test_the_fpac_option(block):
    fields = {"epoch": 1, "number": 0x1234, "nonce": b"four", "block": block}
    ipv4 = IP(options=[FpacOption(**fields), IPOption_Router_Alert()]) / UDP()
    ipv6 = IPv6() / IPv6ExtHdrHopByHop(options=[FpacHopByHopOption(**fields), RouterAlert()]) / UDP()
    for packet, layer, at, length in ((ipv4, FpacOption, 20, 8), (ipv6, FpacHopByHopOption, 42, 6)):
        expected = bytes([30, length + len(block)]) + b"\x72\x34four" + block
        assert bytes(packet)[at:].startswith(expected)
        assert (Code.parse(expected), Code(**fields).option(packet.version)) == (Code(**fields), expected)
        dissected = type(packet)(bytes(packet))
        assert {name: dissected[layer].getfieldval(name) for name in fields} == fields
        assert UDP in dissected and (IPOption_Router_Alert in dissected or RouterAlert in dissected)
