"""Stock dig, through the stub and the guard, to stock NSD."""

import json
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path

import pytest
from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether
from scapy.utils import rdpcap

from lab.helpers import PASSGATE, PATIENCE, both_families, eventually, ping
from passgate.lab import piskes
from passgate.lab.dns import datagrams_read, guard_reasons, stub_counters
from passgate.lab.launch import running_lab
from passgate.lab.overview import overview
from passgate.lab.topology import Topology, load_topology
from passgate.piskes.credentials import Credentials
from passgate.wire.piskes import dns as option
from passgate.wire.piskes.epochs import Schedule
from passgate.wire.piskes.hierarchy import DNS
from support.engines import ENGINES, engine_or_skip

pytestmark = pytest.mark.lab

CLIENT_AS, SERVER_AS = 64501, 64503
SCHEDULE = Schedule(SERVER_AS, 4)
# Each stub's IP version, and the host whose address the server must see.
CLIENTS = {"C": (4, "C"), "M": (6, "M"), "Phone": (4, "Home"), "Laptop": (6, "Home")}


@pytest.fixture(scope="module", params=ENGINES)
def lab(request):
    """The shipped topology, with short epochs and more stubs."""
    document = load_topology("dns").model_dump(exclude_unset=True)
    document["piskes"]["epoch_seconds"] = SCHEDULE.length
    document["ases"][0]["nat"]["Phone"] = "Home"
    document["stubs"] += [
        {"host": "M", "server": "NS", "family": 6, "allow": ["oversize"]},
        {"host": "Phone", "server": "NS"},
    ]
    with running_lab(
        Topology.model_validate(document).with_engine(engine_or_skip(request.param).name)
    ) as lab:
        yield lab


def dig(lab, host, *words):
    return lab.run(host, "dig", "+tries=1", f"+timeout={PATIENCE}", *words)


def assert_all_verified_and_signed(lab, before, stubs):
    """`stubs` is what they have counted since. After a stall, two tries of a query can share one entry."""
    counted = guard_reasons(lab, "NS") - before
    assert counted.pop("dns_unsigned", 0) <= stubs["retransmitted"]
    # ARP has other reasons, and the guard's own talk with its key server is dns_other.
    assert {it for it in counted if it.startswith("dns_")} - {"dns_other"} == {"dns_verified", "dns_signed"}
    assert counted["dns_signed"] >= stubs["sent"]


@contextmanager
def first_packet(lab, sender, path):
    """Yields a list that, after the block, holds the first IP packet from `sender` on the guard's wire."""
    port, packets = lab.layout.node("NS").ports[0], []
    tcpdump = ["tcpdump", "--immediate-mode", "-Z", "root", "-i", port.device, "-c", "1", "-w", path]
    command = [*lab.entry(port.wire_namespace), "timeout", str(PATIENCE), *tcpdump, f"src host {sender}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as capture:
        assert "listening on" in capture.stderr.readline()
        yield packets
    packets += [packet[Ether].payload for packet in rdpcap(str(path))]


def epoch_of_valid_query(lab, packet):
    """Derives the key from the server's AS's secret, for the addresses that are on the wire."""
    assert packet[UDP].dport == 53
    query = packet[UDP].payload.original
    stamp = option.read_option(query)
    index = SCHEDULE.index(CLIENT_AS, stamp.timestamp / 1000)
    folder = lab.directory.path / piskes.CREDENTIALS.format(number=SERVER_AS)
    secret = Credentials.load(folder, SERVER_AS).secret.secret_value(DNS, SCHEDULE.epoch(index))
    option.check_query(
        query, secret.level1(CLIENT_AS).host_host(DNS, *map(ip_address, (packet.dst, packet.src))).raw
    )
    assert stamp.asn == CLIENT_AS
    return index


def resolve_and_capture(lab, host, tmp_path):
    family, outside = CLIENTS[host]
    loopback = {4: "@127.0.0.1", 6: "@::1"}[family]
    with first_packet(lab, lab.address(outside, family), tmp_path / "first.pcap") as packets:
        assert dig(lab, host, loopback, "+short", "R2.lab.test") == "10.2.0.1\n"
    return epoch_of_valid_query(lab, *packets)


@pytest.mark.parametrize("host", CLIENTS)
def test_the_first_packet_is_authenticated_and_answered(lab, host, tmp_path):
    before, read = guard_reasons(lab, "NS"), datagrams_read(lab, "NS")
    assert stub_counters(lab, host)["sent"] == 0
    resolve_and_capture(lab, host, tmp_path)
    stub = stub_counters(lab, host)
    assert (stub["authenticated"], stub["sent"], stub["sent_tcp"]) == (1, 1, 0)
    assert_all_verified_and_signed(lab, before, stub)
    assert datagrams_read(lab, "NS") - read == 1 + stub["retransmitted"]


def test_no_query_is_lost_or_refused_across_an_epoch_change(lab, tmp_path):
    reasons, before = guard_reasons(lab, "NS"), {host: stub_counters(lab, host) for host in CLIENTS}
    first = {host: resolve_and_capture(lab, host, tmp_path) for host in CLIENTS}
    eventually(lambda: stub_counters(lab, "C")["next_keys"])
    change = SCHEDULE.validity(CLIENT_AS, SCHEDULE.index(CLIENT_AS, time.time())).end
    time.sleep(max(0, change - 0.3 - time.time()))
    lookups = 2
    while lookups == 2 or time.time() < change + 0.2:
        assert {dig(lab, host, "+short", f"n{lookups}.any.lab.test") for host in CLIENTS} == {"192.0.2.1\n"}
        lookups += 1
    stubs = Counter()
    for host in CLIENTS:
        assert resolve_and_capture(lab, host, tmp_path) > first[host]
        counted = stub_counters(lab, host) - before[host]
        assert counted["authenticated"] == lookups
        stubs += counted
    assert_all_verified_and_signed(lab, reasons, stubs)


def test_ordinary_programs_use_the_stub_and_only_on_its_host(lab):
    assert lab.run("Laptop", "getent", "ahostsv4", "R2").split()[0] == "10.2.0.1"
    assert lab.run("L", "cat", "/etc/resolv.conf") == Path("/etc/resolv.conf").read_text()


def test_a_long_answer_needs_tcp_and_consent(lab):
    assert "Truncated, retrying in TCP mode" in (shown := dig(lab, "C", "+noedns", "medium.lab.test", "TXT"))
    assert shown.count("x" * 200) == 5
    assert "status: SERVFAIL" in (shown := dig(lab, "C", "big.lab.test", "TXT"))
    assert "too long for UDP" in shown
    assert (shown := dig(lab, "M", "big.lab.test", "TXT")).count("x" * 200) == 18
    assert "PISKES: the answer is not authenticated" in shown


@both_families
def test_a_client_without_a_key_is_served_over_tcp(lab, family):
    shown = dig(lab, "L", f"@{lab.address('NS', family)}", "R2.lab.test")
    assert "Truncated, retrying in TCP mode" in shown
    assert "10.2.0.1" in shown


def test_passgates_dig_needs_no_options_in_a_lab(lab):
    words = (f"@{lab.address('NS', 6)}", "R2.lab.test", "AAAA", "--json")
    told = json.loads(lab.run("Phone", PASSGATE, "piskes", "dig", *words))
    assert (told["authenticated"], told["key"]["client"]) == (True, lab.address("Home", 6))
    assert told["answer"][0]["data"] == lab.address("R2", 6)


@both_families
def test_nothing_unasked_passes_the_nat(lab, family):
    inside = lab.address("Laptop", family)
    lab.run("R1", "ip", "route", "add", inside, "via", lab.address("Home", family))
    command = [*lab.entry("R1"), "ping", "-c", "1", "-W", "0.2", inside]
    assert subprocess.run(command, capture_output=True).returncode == 1
    eventually(lambda: ping(lab, "Laptop", lab.address("R1", family), 1))


def test_the_status_shows_guards_and_stubs(lab):
    dig(lab, "Laptop", "R2.lab.test")
    state = overview(lab)
    nodes = state["nodes"]
    assert (state["missing"], state["offloads"]) == ([], [])
    assert min(nodes["NS"]["guard"]["dns_verified"], nodes["Laptop"]["stub"]["authenticated"]) > 0
    assert (nodes["Laptop"]["behind"], set(nodes["NS"]["services"])) == ("Home", {"nsd", "engine", "supply"})
    assert "guard" not in nodes["Open"]
