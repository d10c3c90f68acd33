"""Packets that freeze version 1 of the FPAC option. If one of these must change, the version must too.

Each code is also worked out here, step by step from the FPAC page, so the frozen bytes do not rest on the
model alone. The sender has tag 2 of 3, count 1,030 and epoch 1, in reservation 7.
"""

from ipaddress import ip_network
from typing import NamedTuple

import pytest
from cryptography.hazmat.decrepit.ciphers.algorithms import Blowfish
from cryptography.hazmat.primitives.ciphers import Cipher, modes
from cryptography.hazmat.primitives.ciphers.algorithms import AES

from passgate.wire import model
from passgate.wire.keys import Key

SECRET = bytes(range(16))
UDP = "9c40 0035 000c 0000 64617461"
ADDRESSES = {4: "c0000201 c6336402", 6: "20010db8000100000000000000000001 20010db8000200000000000000000002"}
BEFORE = {
    4: f"0800 45b8 0020 1234 0000 4011 7baa {ADDRESSES[4]} {UDP}",
    6: f"86dd 6b812345 000c 11 40 {ADDRESSES[6]} {UDP}",
}


class Golden(NamedTuple):
    version: int
    profile: str
    attached: bool
    code: str  # X, then Z
    around: str  # the frame from its EtherType on


GOLDEN = [
    Golden(
        4,
        "aes",
        False,
        "80fa5ef5 ea905f1867e2a29e1b73e1e62afe5bfc",
        "0800 4bb8 0038 1234 0000 4011 3f04 {addresses} 1e18 6007 {code}",
    ),
    Golden(
        4,
        "blowfish",
        True,
        "80fa5ef5 b45c4ba7c7f7d116",
        "0800 49b8 0030 1234 0000 4011 8080 {addresses} 1e10 6007 {code}",
    ),
    Golden(
        6,
        "aes",
        True,
        "80fa5ef5 f6ce41f4f2c3aad1b1d58e34ea2de4c7",
        "86dd 6b812345 002c 00 40 {addresses} 1103 1e16 6007 {code} 0104 00000000",
    ),
    Golden(
        6,
        "blowfish",
        False,
        "80fa5ef5 f1380c20185f20d4",
        "86dd 6b812345 0024 00 40 {addresses} 1102 1e0e 6007 {code} 0104 00000000",
    ),
]


def state(golden):
    prefixes = {4: ("192.0.2.0/24", "198.51.100.0/24"), 6: ("2001:db8:1::/48", "2001:db8:2::/48")}
    source, to = map(ip_network, prefixes[golden.version])
    form = {"profile": golden.profile, "attached": golden.attached, "senders": 3}
    sending = {"secrets": {1: Key(SECRET)}, "send": 1, "tag": 2, "count": 1030}
    return model.FpacState([model.Reservation(source, 7, to, 500_000, **form, **sending)])


def aes(key, block):
    return Cipher(AES(key), modes.ECB()).encryptor().update(block)


def d(a, b=0, c=0, blocks=1):
    return b"".join(aes(SECRET, bytes([a, b]) + c.to_bytes(8) + n.to_bytes(6)) for n in range(blocks))


def shuffle(n, stream):
    values = list(range(n))
    for i in reversed(range(1, n)):
        j, stream = int.from_bytes(stream[:4]) % (i + 1), stream[4:]
        values[i], values[j] = values[j], values[i]
    return values


def worked_out(golden):
    x, size = d(6, 2, 1030)[:4], 8 if golden.profile == "aes" else 4
    w = 8 * size - 2
    position = 1024 + shuffle(1024, d(5, 2, 1, 256))[6]
    n = bytearray((2 * 2**w + (int.from_bytes(d(3)[:8]) + position) % 2**w).to_bytes(size))
    for at in reversed(range(size - 1)):
        n[at] ^= n[at + 1]
    content = bytes.fromhex(f"{ADDRESSES[golden.version]} 11 {UDP}")
    words = aes(d(2), x + len(content).to_bytes(4) + bytes(8))
    samples = bytes(content[int.from_bytes(words[at : at + 2]) % len(content)] for at in range(0, 16, 2))
    if golden.profile == "aes":
        v = aes(d(1), x + (samples if golden.attached else bytes(8)) + bytes(4))[:8]
        return x + Cipher(AES(d(0)), modes.ECB()).decryptor().update(v + n)
    e = shuffle(256, d(4, blocks=64))
    plain = bytes(e[byte] for byte in (samples[:4] if golden.attached else x) + n)
    return x + Cipher(Blowfish(d(0)), modes.ECB()).encryptor().update(plain)


@pytest.mark.parametrize("golden", GOLDEN, ids=lambda golden: f"IPv{golden.version}-{golden.profile}")
def test_the_model_and_the_page_give_the_frozen_bytes(golden):
    assert worked_out(golden) == bytes.fromhex(golden.code)
    before = bytes(12) + bytes.fromhex(BEFORE[golden.version])
    headers = golden.around.format(addresses=ADDRESSES[golden.version], code=golden.code)
    after = bytes(12) + bytes.fromhex(headers + UDP)
    assert model.fpac_stamp(before, state(golden)).emitted == ((0, after),)
    assert model.fpac_classify(after, state(golden)).reason == "fpac_ok"
    assert model.fpac_strip(after, state(golden)).emitted == ((0, before),)
