"""The Scapy layer and the model's shim agree with the table of the wire-format page."""

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6, IPv6ExtHdrHopByHop

from passgate.wire.layers import Passport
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
