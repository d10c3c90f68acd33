"""Secured DHCP under simulated time. Scapy plays the stock client and server."""

import hmac
import random
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import replace
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from scapy.layers.dhcp import BOOTP, DHCP
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import checksum

from passgate.errors import UserError
from passgate.lan.cll.dhcp import ledger, server
from passgate.lan.cll.dhcp.client import Client
from passgate.lan.cll.dhcp.ledger import Ledger
from passgate.lan.cll.dhcp.rules import SECOND, RefusedError
from passgate.lan.cll.dhcp.server import Server
from passgate.wire.lan.certificate import Certificate, is_vouched_for
from passgate.wire.lan.dhcp import FROM_CLIENT, Envelope, Message, client_key, master_key
from support.memory import kept_by

START = 1_800_000_000
EVERYONE = b"\xff" * 6
FIRST, NEXT, LAST = "10.0.0.100", "10.0.0.101", "10.0.0.102"


def key(number):
    return Ed25519PrivateKey.from_private_bytes(bytes([number]) * 32)


def mac(number):
    return bytes([2, 0, 0, 0, 0, number])


def certificate(number, until=START + 10**6, issuer=0, **more):
    public = key(number).public_key().public_bytes_raw()
    return Certificate(mac(number), public, START, until, **more).signed_by(key(issuer))


AUTHORITY, MASTER = key(0).public_key().public_bytes_raw(), master_key(bytes(32))
SERVER = certificate(1, address=IPv4Address("10.0.0.1"), pool=(IPv4Address(FIRST), IPv4Address(LAST)))


def plain(kind, client, *options, src="0.0.0.0", dst="255.255.255.255", **fields):
    reply = kind in ("offer", "ack", "nak")
    ports = {"sport": 67, "dport": 68} if reply else {"sport": 68, "dport": 67}
    bootp = BOOTP(**{"op": 1 + reply, "chaddr": mac(client)} | fields)
    ether = Ether(dst=EVERYONE, src=mac(1 if reply else client))
    dhcp = DHCP(options=[("message-type", kind), *options, "end"])
    return bytes(ether / IP(src=src, dst=dst) / UDP(**ports) / bootp / dhcp)


def options_of(frame):
    return dict(it for it in Ether(frame)[DHCP].options if isinstance(it, tuple))


class Lan:
    def __init__(self, folder):
        self.path, self.now, self.adopted = folder / "leases.json", START * SECOND, []
        self.clients = {number: self.client(certificate(number)) for number in (2, 3)}
        self.restart()

    def client(self, base):
        return Client(base, client_key(MASTER, base), AUTHORITY, self.adopted.append)

    def restart(self, own=SERVER, rate=10):
        self.server = Server(own, key(1), MASTER, AUTHORITY, Ledger(self.path), skew=120, rate=rate)

    def wait(self, seconds):
        self.now += round(seconds * SECOND)

    def sealed(self, kind, client=2, *options, **fields):
        """As a client would send it whose own side checked nothing."""
        self.wait(0.2)
        base = self.clients[client].certificate
        packet = plain(kind, client, *options, **fields)[14:]
        return Envelope(EVERYONE, base.mac, FROM_CLIENT, self.now, (base,), packet).seal(
            client_key(MASTER, base)
        )

    def hear(self, frame):
        return self.server.from_wire(frame, self.now)

    def ask(self, kind, client=2, *options, **fields):
        self.wait(0.2)
        return self.hear(self.clients[client].from_stack(plain(kind, client, *options, **fields), self.now))

    def answer(self, kind, client=2, address=FIRST, seconds=600):
        options = ("lease_time", seconds), ("renewal_time", seconds // 2)
        return self.server.from_stack(plain(kind, client, *options, src="10.0.0.1", yiaddr=address), self.now)

    def lease(self, client=2, address=FIRST, seconds=600):
        self.ask("request", client, ("requested_addr", address))
        return self.clients[client].from_wire(self.answer("ack", client, address, seconds), self.now)


@pytest.fixture
def lan(tmp_path):
    return Lan(tmp_path)


@contextmanager
def refused(reason):
    with pytest.raises(RefusedError, match=f"^dhcp_{reason}$"):
        yield


def test_a_lease_comes_with_a_certificate_that_lasts_as_long(lan):
    discover = Ether(lan.ask("discover", 2, ("hostname", b"two"), xid=7))
    assert (discover.src, discover[BOOTP].xid, discover[UDP].dport) == ("02:00:00:00:00:02", 7, 67)
    assert checksum(bytes(discover[IP])[:20]) == 0
    offer = lan.clients[2].from_wire(lan.answer("offer"), lan.now)
    assert (Ether(offer)[BOOTP].yiaddr, lan.adopted) == (FIRST, [])

    assert options_of(lan.lease()) == {"message-type": 5, "lease_time": 600, "renewal_time": 300}
    [(lease, issuer)] = lan.adopted
    assert (str(lease.address), lease.mac, lease.valid_until, issuer) == (FIRST, mac(2), START + 600, SERVER)
    assert is_vouched_for([lease, issuer], AUTHORITY)

    lan.wait(300)
    lan.ask("request", src=FIRST, dst="10.0.0.1", ciaddr=FIRST)
    lan.clients[2].from_wire(lan.answer("ack"), lan.now)
    assert lan.adopted[-1][0].valid_until == START + 900


def test_the_frame_is_as_documented(lan):
    def hkdf(secret, info):
        return hmac.digest(hmac.digest(bytes(32), secret, "sha256"), info + b"\1", "sha256")

    base = certificate(2)
    frame = lan.clients[2].from_stack(plain("discover", 2), lan.now)
    assert frame[:28] == bytes.fromhex("ffffffffffff 020000000002 88b50106 01 01 0148 18fae27693b40000")
    assert frame[60:208] == base.encode()
    assert IP(frame[208:])[BOOTP].chaddr[:6] == mac(2)
    master = hkdf(bytes(32), b"passgate cll 1 dhcp master")
    secret = hkdf(master, b"passgate cll 1 dhcp client" + mac(2) + base.public_key)
    assert frame[28:60] == hmac.digest(secret, frame[:28] + frame[60:], "sha256")


@pytest.mark.parametrize("whose", ["client", "server"])
def test_a_lease_is_cut_to_the_certificates_behind_it(lan, whose):
    if whose == "client":
        lan.clients[2] = lan.client(certificate(2, until=START + 100))
    else:
        lan.restart(replace(SERVER, valid_until=START + 100).signed_by(key(0)))
    assert options_of(lan.lease()) == {"message-type": 5, "lease_time": 100}
    assert lan.adopted[0][0].valid_until == START + 100


@pytest.mark.parametrize(
    ("reason", "kind", "options", "fields"),
    [
        ("forbidden", "decline", [], {}),
        ("forbidden", "release", [], {}),
        ("forbidden", "inform", [], {}),
        ("forbidden", "offer", [], {}),
        ("forbidden", "request", [("dhcp-option-overload", 1)], {}),
        ("inconsistent", "discover", [], {"chaddr": mac(9)}),
        ("inconsistent", "discover", [], {"giaddr": "10.0.0.9"}),
        ("inconsistent", "request", [], {"ciaddr": NEXT}),
        ("inconsistent", "request", [], {"src": NEXT}),
        ("inconsistent", "request", [], {"dst": "192.0.2.1"}),
        ("malformed", "discover", [], {"htype": 6}),
        ("malformed", "discover", [], {"hlen": 7}),
        ("malformed", "request", [("message-type", "release")], {}),
        ("malformed", "request", [("requested_addr", FIRST), ("requested_addr", NEXT)], {}),
    ],
)
def test_an_enrolled_host_keeps_to_the_rules(lan, reason, kind, options, fields):
    with refused(reason):
        lan.hear(lan.sealed(kind, 2, *options, **fields))


def test_the_server_knows_a_client_by_its_mac_alone(lan):
    others = ("client_id", b"\0other"), ("lease_time", 1), (82, b"\1\1a"), (118, bytes(4))
    assert options_of(lan.ask("discover", 2, *others, ("hostname", b"two"))) == {
        "message-type": 1,
        "hostname": b"two",
    }


@pytest.mark.parametrize(
    "base",
    [
        certificate(2, issuer=2),
        certificate(2, until=START),
        replace(certificate(2), valid_from=START + 500).signed_by(key(0)),
        certificate(2, address=IPv4Address("10.0.0.2")),
    ],
    ids=["self-signed", "expired", "early", "static"],
)
def test_a_key_is_no_good_without_a_valid_base_certificate(lan, base):
    lan.clients[2] = lan.client(base)
    with refused("bad_certificate"):
        lan.ask("discover")


def test_one_hosts_key_serves_for_no_other(lan):
    own, other = client_key(MASTER, certificate(3)), Envelope.decode(lan.sealed("discover", 2))
    with refused("bad_tag"):
        lan.hear(other.seal(own))
    with refused("inconsistent"):
        lan.hear(replace(other, certificates=(certificate(3),)).seal(own))
    lan.ask("discover")
    with refused("bad_tag"):
        lan.clients[2].from_wire(Envelope.decode(lan.answer("offer")).seal(own), lan.now)


def test_a_request_counts_once_even_across_a_restart(lan):
    frame = lan.sealed("request", 2, ("requested_addr", FIRST))
    lan.hear(frame)
    lan.answer("ack")
    for _ in range(2):
        with refused("replayed"):
            lan.hear(frame)
        lan.restart()
    lan.wait(121)
    with refused("stale"):
        lan.hear(frame)


def test_an_answer_counts_once_and_only_for_its_question(lan):
    with refused("unsolicited"):
        lan.answer("nak")
    lan.ask("discover")
    nak = lan.answer("nak")
    lan.clients[2].from_wire(nak, lan.now)
    with refused("replayed"):
        lan.clients[2].from_wire(nak, lan.now)
    with refused("unsolicited"):
        lan.client(certificate(2)).from_wire(nak, lan.now)
    with refused("not_for_us"):
        lan.clients[3].from_wire(nak, lan.now)


def test_a_host_has_one_address_until_its_certificate_ends(lan):
    lan.lease()
    lan.lease(seconds=10)  # does not end the first certificate
    lan.restart()
    lan.wait(590)
    with refused("second_lease"):
        lan.ask("request", 2, ("requested_addr", NEXT))
    with refused("second_lease"):
        lan.answer("ack", 2, NEXT)
    assert options_of(lan.ask("discover", 2, ("requested_addr", NEXT)))["requested_addr"] == FIRST
    with refused("taken"):
        lan.ask("request", 3, ("requested_addr", FIRST))
    with refused("taken"):
        lan.answer("ack", 3, FIRST)
    lan.wait(10)
    lan.lease(2, NEXT)
    lan.lease(3, FIRST)


def test_a_host_cannot_outrun_the_servers_answer(lan):
    lan.ask("request", 2, ("requested_addr", FIRST))
    with refused("second_lease"):
        lan.ask("request", 2, ("requested_addr", NEXT))
    lan.answer("nak")
    lan.lease(2, NEXT)


def test_a_server_that_lost_its_leases_is_led_to_a_free_address(lan):
    lan.lease()
    assert "requested_addr" not in options_of(lan.ask("discover", 3))
    with refused("taken"):
        lan.answer("offer", 3, FIRST)
    assert options_of(lan.ask("discover", 3))["requested_addr"] in (NEXT, LAST)


@pytest.mark.parametrize("kind", ["offer", "ack", "nak"])
def test_an_answer_that_the_server_only_forwards_is_not_vouched_for(lan, kind):
    lan.ask("request", 2, ("requested_addr", FIRST))
    with refused("inconsistent"):
        lan.server.from_stack(plain(kind, 2, ("lease_time", 600), src="192.0.2.1", yiaddr=FIRST), lan.now)
    assert list(lan.server.ledger) == []


def test_a_lease_keeps_the_ipv6_address_that_is_made_of_the_mac(lan):
    own = IPv6Address("2001:db8::ff:fe00:2")
    lan.clients[2] = lan.client(certificate(2, ipv6=own))
    lan.lease()
    assert lan.adopted[0][0].ipv6 == own


def test_nothing_outside_the_pool_is_certified(lan):
    with refused("bad_lease"):
        lan.lease(address="10.0.0.1")


@pytest.mark.parametrize(
    "change",
    [
        {"address": IPv4Address(NEXT)},
        {"mac": mac(3)},
        {"valid_until": START},
        {"router": True},
        {"ipv6": IPv6Address("fe80::ff:fe00:3")},
        None,
    ],
    ids=str,
)
def test_a_client_takes_no_ack_without_its_certificate(lan, change):
    lan.ask("request", 2, ("requested_addr", FIRST))
    ack = Envelope.decode(lan.answer("ack"))
    credential = (replace(ack.certificates[0], **change).signed_by(key(1)), SERVER) if change else ()
    with refused("bad_lease"):
        forged = replace(ack, certificates=credential).seal(client_key(MASTER, certificate(2)))
        lan.clients[2].from_wire(forged, lan.now)
    assert lan.adopted == []


def test_a_hasty_client_slows_only_itself(lan):
    def hurry(client):
        return lan.hear(lan.clients[client].from_stack(plain("discover", client), lan.now))

    for _ in range(10):
        hurry(2)
    with refused("over_rate"):
        hurry(2)
    hurry(3)
    lan.wait(0.1)
    hurry(2)


def test_the_tables_have_limits_and_make_room(lan, monkeypatch):
    monkeypatch.setattr(server, "MAX_CLIENTS", 1)
    monkeypatch.setattr(ledger, "MAX_CLIENTS", 1)
    lan.lease()
    with refused("full"):
        lan.ask("discover", 3)
    lan.wait(121)
    with pytest.raises(UserError, match="the limit"):
        lan.lease(3, NEXT)
    lan.wait(720)
    lan.lease(3, NEXT)


def test_a_flood_from_many_hosts_takes_no_memory_past_the_limit(lan, monkeypatch):
    monkeypatch.setattr(server, "MAX_CLIENTS", 50)
    lan.lease()
    packet, model, reasons = plain("discover", 3)[14:], certificate(3), Counter()

    def flood(numbers, enrolled):
        for number in numbers:
            base = replace(model, mac=b"\2\1" + number.to_bytes(4))
            envelope = Envelope(EVERYONE, base.mac, FROM_CLIENT, lan.now, (base,), packet)
            try:
                lan.hear(envelope.seal(client_key(MASTER, base) if enrolled else bytes(32)))
            except RefusedError as refusal:
                reasons[refusal.reason] += 1

    assert kept_by(lambda: flood(range(400), enrolled=False)) < 10_000
    assert kept_by(lambda: flood(range(400), enrolled=True)) < 25_000
    assert reasons == {"dhcp_bad_tag": 400, "dhcp_bad_certificate": 49, "dhcp_full": 351}
    assert options_of(lan.lease())["lease_time"] == 600
    monkeypatch.setattr(server, "MAX_CLIENTS", 5000)
    assert kept_by(lambda: flood(range(400), enrolled=True)) > 50_000


LEDGER_V1 = (Path(__file__).parent / "data/server-v1/leases.json").read_text()


def test_a_stored_ledger_opens_and_a_damaged_one_is_left(lan):
    lan.path.write_text(LEDGER_V1)
    lan.restart()
    with refused("taken"):
        lan.lease()
    for text in (LEDGER_V1[:50], LEDGER_V1.replace(":1,", ":2,")):
        lan.path.write_text(text)
        with pytest.raises(UserError, match=r"leases\.json: damaged, or from a newer"):
            lan.restart()
        assert lan.path.read_text() == text


def mutations(data, count):
    chance = random.Random(1)
    for _ in range(count):
        changed = bytearray(data[: chance.choice([len(data)] * 3 + [chance.randrange(1, len(data))])])
        changed[chance.randrange(len(changed))] ^= chance.randrange(1, 256)
        yield bytes(changed)


def test_no_changed_frame_is_taken(lan):
    request = lan.clients[2].from_stack(plain("request", 2, ("requested_addr", FIRST)), lan.now)
    for frame in mutations(request, 1500):
        with pytest.raises(RefusedError):
            lan.hear(frame)
    lan.hear(request)
    for frame in mutations(lan.answer("ack"), 1500):
        with pytest.raises(RefusedError):
            lan.clients[2].from_wire(frame, lan.now)


def test_a_changed_message_is_refused_or_read_back_the_same():
    packet, read = plain("request", 2, ("requested_addr", FIRST), ("hostname", b"x" * 80))[14:], []
    for changed in mutations(packet, 3000):
        with suppress(ValueError):
            read.append(Message.decode(changed))
    assert 1000 < len(read) < 2500
    assert all(Message.decode(it.encode()) == it for it in read)
