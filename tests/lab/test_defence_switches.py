"""A topology's replay and FPAC settings, and the attackers' changes to packets. No namespaces are needed."""

import random
from ipaddress import ip_address

import pytest
from scapy.layers.inet import IP, UDP, IPOption
from scapy.layers.l2 import Ether

from passgate.control.config import load_config
from passgate.errors import UserError
from passgate.lab.layout import Layout
from passgate.lab.render.click import click_config
from passgate.lab.render.controller import controller_config
from passgate.lab.topology import load_topology
from passgate.lab.traffic import tamper
from passgate.rates import bits_per_second

GOOD = """\
version = 1
ipv6 = true
link = [{ ends = ["R2", "R3"] }]

[[as]]
number = 1
routers = ["R1", "R2"]
hosts = { A = "R2", B = "R1" }
upgraded = true
fpac = true

[[as]]
number = 2
routers = ["R3"]
hosts = { C = "R3" }

[[reservation]]
source = "A"
destination = "C"
rate = "500kbps"
"""
MANY_ROUTERS = ", ".join(f'"X{number}"' for number in range(15))

MISTAKES = [
    ("number = 2", "number = 2\nreplay = true", "14: as[1].replay: needs upgraded = true"),
    ("number = 2", "number = 2\nfpac = true", "14: as[1].fpac: needs upgraded = true"),
    ('"R1", "R2"', f'"R1", "R2", {MANY_ROUTERS}', "10: as[0].fpac: works with at most 16 routers"),
    ("fpac = true", "", "18: reservation[0].source: A's AS needs fpac = true"),
    ("fpac = true", "fpac = true\nadvertise = false", "19: reservation[0].source: A's AS needs"),
    ('source = "A"', 'source = "R1"', "18: reservation[0].source: there is no host R1"),
    ('destination = "C"', 'destination = "Z"', "19: reservation[0].destination: there is no host Z"),
    ('destination = "C"', 'destination = "B"', "19: reservation[0].destination: A and B are in the same AS"),
    ('"500kbps"', '"wide"', "20: reservation[0].rate: 'wide' is not a rate"),
    ('"500kbps"', '"1Mbps"\nburst = 125_001', "21: reservation[0].burst: must be at most 125000 bytes"),
    ('"500kbps"', '"1Mbps"\nprofile = "des"', "21: reservation[0].profile: input should be 'aes' or"),
    ('"500kbps"\n', '"1Mbps"\n' + GOOD[GOOD.index("[[res") :], "21: reservation[1]: there is already a"),
]


def load(tmp_path, text):
    (tmp_path / "net.toml").write_text(text)
    return load_topology(tmp_path / "net.toml")


def controller(tmp_path, topology, router):
    layout = Layout(topology)
    (tmp_path / "controller.toml").write_text(controller_config(layout.node(router), layout))
    return load_config(tmp_path / "controller.toml")


@pytest.mark.parametrize(("good", "bad", "message"), MISTAKES)
def test_a_mistake_is_one_line_with_file_place_and_cause(tmp_path, good, bad, message):
    with pytest.raises(UserError) as raised:
        load(tmp_path, GOOD.replace(good, bad))
    assert str(raised.value).startswith(f"{tmp_path}/net.toml:{message}")
    assert "\n" not in str(raised.value)


def test_a_reservation_needs_a_path(tmp_path):
    with pytest.raises(UserError, match="no valley-free path leads from A to C"):
        Layout(load(tmp_path, GOOD.replace('{ ends = ["R2", "R3"] }', "")))


def test_the_senders_router_alone_declares_a_reservation_in_each_family(tmp_path):
    topology = load(tmp_path, GOOD)
    sibling, owner = (controller(tmp_path, topology, router) for router in ("R1", "R2"))
    assert [(str(it.source), str(it.destination), it.rate) for it in owner.reservations] == [
        ("10.1.1.2/32", "10.2.1.2/32", 500_000),
        ("2001:db8:1:1::2/128", "2001:db8:2:1::2/128", 500_000),
    ]
    assert sibling.reservations == ()
    assert owner.fpac.siblings == sibling.endpoints == (ip_address("10.1.0.1"), ip_address("2001:db8:1::1"))
    assert controller(tmp_path, topology.without_keys(), "R2").reservations == ()


def test_a_passport_router_stays_plain(tmp_path):
    config = click_config(Layout(load_topology("partial")).node("R1"), tmp_path / "engine.sock")
    assert "no-fpac.click" in config
    assert not any(word in config for word in ("Fpac", "Replay", "SEQUENCE"))


@pytest.mark.parametrize(("rate", "bits"), [(7, 7), ("500kbps", 500_000), ("1.5 Mbps", 1_500_000)])
def test_rates(rate, bits):
    assert bits_per_second(rate) == bits


@pytest.mark.parametrize("rate", [True, 1.5, "10", "10mbps", "-1kbps", "1Mbps\n", ["1Mbps"]])
def test_what_is_not_a_rate(rate):
    with pytest.raises(ValueError, match="is not a rate"):
        bits_per_second(rate)


@pytest.mark.parametrize(
    ("change", "offsets"),
    [
        (tamper.change_ttl, {22}),
        (tamper.change_dscp, {15}),
        (tamper.forge_code, set(range(38, 58))),
        (tamper.change_payload, {74, 75, 76, 77}),
    ],
)
def test_tampering_changes_its_field_and_keeps_the_checksums_right(change, offsets):
    code = IPOption(b"\x1e\x18\x40\x01" + bytes(20))
    header = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / IP(
        src="10.0.0.1", dst="10.0.0.2", options=code
    )
    original = bytes(header / UDP(sport=7000, dport=7000) / b"PGSN\0\0\0\7abcd")
    frame = bytearray(original)
    change(frame, random.Random(1))
    changed = {offset for offset, byte in enumerate(frame) if byte != original[offset]}
    assert changed - {24, 25} == offsets

    packet = Ether(bytes(frame))
    del packet[IP].chksum, packet[UDP].chksum
    assert bytes(packet) == frame
