"""The frozen packets of PISKES and the LAN are the model's, and the product makes or accepts them."""

import re
import tomllib
from pathlib import Path

from cll_host import test_dhcp as dhcp
from compat.frozen import FROZEN
from counterflood.simulation import simulate
from passgate.lan.puzzles.payment import pay
from passgate.wire.lan import beacon
from passgate.wire.lan.counterflood import wrap
from passgate.wire.lan.dhcp import Envelope, Message, Type
from passgate.wire.lan.puzzle import Alert, Freshness, Payment, Request, Scheme
from passgate.wire.piskes import dns
from passgate.wire.piskes.hierarchy import Secret
from passgate.wire.piskes.hosts.datagram import Payload
from piskes import guarding
from puzzles.frames import Guarded, alert_frame, frame

ROOT = Path(__file__).parents[2]
CLL = {
    name: bytes.fromhex(text)
    for name, text in tomllib.loads((ROOT / "tests/cll/golden.toml").read_text()).items()
}
REQUEST = Request(b"frozen", ("192.0.2.9", 4000), ("192.0.2.1", 53))


def test_a_guard_refuses_a_query_with_the_frozen_bytes(engine):
    """`play` holds the engine to the model."""
    [refused], _ = guarding.play(engine, [FROZEN["dns_query_with_a_wrong_mac"]])
    assert refused.emitted[0] == (1, FROZEN["dns_refusal"])
    assert dns.refusal(guarding.message_of(FROZEN["dns_refusal"])) == dns.Refusal.BAD_MAC


def test_a_sealed_datagram_opens():
    payload, key = Payload.parse(FROZEN["sealed_datagram"]), Secret(bytes(range(16)))
    assert (payload.asn, payload.milliseconds, payload.nonce) == (64500, 1_700_000_000_000, 7)
    assert payload.is_signed_with(key)
    assert payload.opened(key) == b"for your eyes only"
    assert bytes(payload) == FROZEN["sealed_datagram"]


def test_the_core_is_tested_on_the_frozen_link_layer_frames():
    """An engine would find them stale, so the core takes them with a clock of its own."""
    text = (ROOT / "core/lan/cll/golden_test.cc").read_text()
    copies = {
        name.lower(): re.sub(r'[\s"]', "", it) for name, it in re.findall(r"k(\w+)Hex\[\] =([^;]+);", text)
    }
    assert copies == {name: it.hex() for name, it in CLL.items()}


def test_the_dhcp_frames_bring_a_lease(tmp_path):
    lan = dhcp.Lan(tmp_path)
    assert lan.sealed("request", 2, ("requested_addr", dhcp.FIRST)) == FROZEN["dhcp_request"]
    assert dhcp.options_of(lan.hear(FROZEN["dhcp_request"]))["requested_addr"] == dhcp.FIRST
    assert lan.answer("ack") == FROZEN["dhcp_ack"]
    assert Message.decode(Envelope.decode(FROZEN["dhcp_ack"]).packet).type == Type.ACK

    client = lan.clients[2]
    client.from_stack(dhcp.plain("request", 2, ("requested_addr", dhcp.FIRST)), lan.now)
    client.from_wire(FROZEN["dhcp_ack"], lan.now)
    [(lease, issuer)] = lan.adopted
    assert (str(lease.address), issuer) == (dhcp.FIRST, dhcp.SERVER)


def test_the_envelope_of_counter_flooding_opens(engine):
    envelope = (FROZEN["envelope_head"] + CLL["reply"][14:]).ljust(1514, b"\0")
    assert wrap(CLL["reply"]) == envelope
    assert simulate(engine, [(0, envelope)], "VERIFY 3, THRESHOLD 10").to_host == [(0, CLL["reply"])]


def test_the_model_makes_the_puzzle_messages():
    alert = Alert(Scheme.SQRT, Freshness.NONE, 1, 256, 0, 0, REQUEST.tag)
    assert frame(REQUEST, pay(REQUEST, Scheme.SQRT, 256)) == FROZEN["puzzle_square_root"]
    assert frame(REQUEST, pay(REQUEST, Scheme.HASH, 12)) == FROZEN["puzzle_hash_reversal"]
    assert frame(REQUEST, Payment()) == FROZEN["puzzle_inquiry"]
    assert alert_frame(REQUEST, alert) == FROZEN["puzzle_alert"]
    assert beacon.request() == FROZEN["beacon_request"]


def test_a_guard_takes_the_payments_and_answers_the_inquiry(engine):
    for name, terms in (("square_root", "sqrt, DIFFICULTY 256"), ("hash_reversal", "hash, DIFFICULTY 12")):
        done = Guarded(engine, f"PORTS 53, SCHEME {terms}", [FROZEN[f"puzzle_{name}"]])
        assert (done.reasons, done.served) == (["paid"], [frame(REQUEST)])
    done = Guarded(engine, "PORTS 53, RATE 10, BURST 1, DIFFICULTY 256", [FROZEN["puzzle_inquiry"]] * 2)
    assert done.alerts == [FROZEN["puzzle_alert"]]
