"""The model's frames never change, and its reasons are the core's and the page's."""

import re
import tomllib
from dataclasses import replace
from ipaddress import IPv4Address
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from scapy.layers.l2 import Ether

from cll.rig import AUTHORITY, CA, address, datagram
from passgate.wire.lan.certificate import Certificate
from passgate.wire.lan.cll import (
    BROADCAST,
    REASONS,
    Handshake,
    Peer,
    RefusedError,
    check_handshake,
    check_signed,
)

ROOT = Path(__file__).parents[2]
TIME = 1_800_000_000 * 10**9


def host(number):
    key = Ed25519PrivateKey.from_private_bytes(bytes([number]) * 32)
    mac, public = bytes([2, 0, 0, 0, 0, number]), key.public_key().public_bytes_raw()
    certificate = Certificate(mac, public, 0, 2**32, IPv4Address("10.0.0.0") + number)
    return Peer(key, certificate.signed_by(CA).encode(), AUTHORITY)


def exchange():
    alice, bob = host(1), host(2)
    first, second = (X25519PrivateKey.from_private_bytes(bytes([it]) * 32) for it in (3, 4))
    attempt = alice.request(address(bob), timestamp=TIME, nonce=bytes(range(16)), key=first)
    reply, bobs = bob.reply(attempt.frame, timestamp=TIME, key=second)
    return attempt.frame, reply, attempt.complete(reply), bobs


def frames():
    request, reply, session, _ = exchange()
    return {
        "request": request,
        "reply": reply,
        "authenticated": session.seal(datagram(host(1), host(2))),
        "encrypted": replace(session, encrypted=True).seal(datagram(host(1), host(2))),
        "signed": host(1).sign(datagram(host(1), host(2), to=BROADCAST), timestamp=TIME),
    }


def test_the_frames_are_the_golden_ones():
    golden = tomllib.loads(Path(__file__).with_name("golden.toml").read_text())
    assert frames() == {name: bytes.fromhex(text) for name, text in golden.items()}
    assert Ether(frames()["request"])[Handshake].target == "10.0.0.2"


def test_the_model_refuses_a_changed_frame():
    request, _, _, bobs = exchange()
    checks = {
        "request": lambda frame: check_handshake(frame, AUTHORITY),
        "reply": lambda frame: check_handshake(frame, AUTHORITY, request),
        "authenticated": bobs.open,
        "encrypted": replace(bobs, encrypted=True).open,
        "signed": lambda frame: check_signed(frame, AUTHORITY),
    }
    for name, frame in frames().items():
        checks[name](frame)
        with pytest.raises(RefusedError, match=r"cll_bad_(tag|signature)"):
            checks[name](frame[:-1] + bytes([frame[-1] ^ 1]))


def test_the_reasons_agree():
    core = re.findall(r"X\((\w+), (\w+)\)", (ROOT / "core/lan/cll_reasons.hh").read_text())
    page = re.findall(r"^\| `(cll_\w+)` \| (\w+) ", (ROOT / "docs/cll-format.md").read_text(), re.MULTILINE)
    assert dict(core) == dict(page) == REASONS
