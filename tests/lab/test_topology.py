"""Topology files, and the layouts that they give. None of this needs namespaces."""

import itertools
from contextlib import nullcontext
from pathlib import Path

import pytest

from lab.helpers import parse_topology, passgate
from passgate.errors import UserError
from passgate.lab import frr
from passgate.lab.launch import lasting_lab
from passgate.lab.layout import Layout, Peer
from passgate.lab.plan import make_plan
from passgate.lab.render.click import click_config
from passgate.lab.rundir import RunDirectory
from passgate.lab.topology import AutonomousSystem, Topology, load_topology, shipped_topologies

GOOD = """\
version = 1

[[as]]
number = 1
routers = ["R1"]
hosts = { A = "R1" }

[[as]]
number = 2
routers = ["R2", "R3"]

[[link]]
ends = ["R1", "R2"]
provider = "R2"
rate = "1.5Mbps"
"""

RATE = 'rate = "1.5Mbps"'
EXCHANGE = '[[exchange]]\nname = "IX"\nnumber = 9\nmembers = ["R1", "R3"]'

MISTAKES = [
    ("version = 1", "version = 2", "1: version: input should be 1"),
    ("number = 2", "number = 1", "9: as[1].number: AS 1 is declared twice"),
    ("number = 2", "number = 0", "9: as[1].number: input should be greater"),
    ("number = 2", "numbre = 2", "9: as[1].numbre: unknown key"),
    ("number = 2", 'number = 2\nupgraded = "no"', "10: as[1].upgraded: input should be a valid boolean"),
    ("number = 2", "number = 2\nadvertise = false", "10: as[1].advertise: needs upgraded = true"),
    (
        "number = 2",
        'number = 2\nupgraded = true\nengine = "clack"',
        "11: as[1].engine: 'clack' is not an engine",
    ),
    ("number = 2", "number = 2\nweights = { verified = 1 }", "10: as[1].weights.unverified: is required"),
    ('"R2", "R3"', '"R2", "A"', "10: as[1].routers: the name A is used twice"),
    ('"R2", "R3"', '"R2", "x; reboot"', "10: as[1].routers[1]: 'x; reboot' is not a name"),
    ('"R2", "R3"', '"R2", "../R3"', "10: as[1].routers[1]: '../R3' is not a name"),
    ('"R2", "R3"', '"R2", "R3\\n"', "10: as[1].routers[1]: 'R3\\n' is not a name"),
    ('"R2", "R3"', '"R2", "Thirteen_long"', "10: as[1].routers[1]: 'Thirteen_long' is not a name"),
    ('A = "R1"', 'A = "R2"', "6: as[0].hosts.A: R2 is not a router of this AS"),
    ('A = "R1"', '"$(id)" = "R1"', "6: as[0].hosts.$(id): '$(id)' is not a name"),
    ('["R1", "R2"]', '["R1", "R9"]', "13: link[0].ends: there is no router R9"),
    ('["R1", "R2"]', '["R2", "R2"]', "13: link[0].ends: both ends are R2"),
    ('["R1", "R2"]', '["R2", "R3"]', "14: link[0].provider: a link inside an AS has no provider"),
    ('provider = "R2"', 'provider = "R3"', "14: link[0].provider: R3 is not an end of this link"),
    ('"1.5Mbps"', '"fast"', "15: link[0].rate: 'fast' is not a rate"),
    ('"1.5Mbps"', "10", "15: link[0].rate: 10 is not between"),
    ('"1.5Mbps"', '"1Mbps"\n[[link]]\nends = ["R2", "R1"]', "17: link[1].ends: R2 and R1 are linked twice"),
    ('"1.5Mbps"', '"1Mbps"\n[[link]]\nends = ["R3", "R1"]', "16: link[1]: an earlier link gives"),
    ("number = 2", 'number = 2\nbgp = "quagga"', "10: as[1].bgp: input should be 'bird' or 'frr'"),
    ("number = 2", 'number = 2\nmode = "monitor"', "10: as[1].mode: needs upgraded = true"),
    ("number = 2", 'number = 2\nupgraded = true\nmode = "off"', "11: as[1].mode: input should be"),
    (RATE, "prepend = { R3 = 1 }", "15: link[0].prepend: R3 is not an end of this link"),
    (RATE, "prepend = { R1 = 11 }", "15: link[0].prepend.R1: input should be less than or equal to 10"),
    (RATE, '[[link]]\nends = ["R2", "R3"]\nprepend = { R2 = 1 }', "17: link[1].prepend: a link inside an AS"),
]
MISTAKES += [
    ("number = 2", f"number = 2\nprefixes = {prefixes}", f"10: as[1].prefixes{message}")
    for prefixes, message in [
        (["192.0.2.1/24"], "[0]: 192.0.2.1/24 has host bits set"),
        (["net; reboot"], "[0]: 'net; reboot' does not appear to be"),
        (["10.9.0.0/16"], "[0]: 10.9.0.0/16 overlaps 10.0.0.0/8, from which a lab takes"),
        (["2001:db8:250::/48"], "[0]: 2001:db8:250::/48 overlaps 2001:db8::/38"),
        (["224.0.0.0/24"], "[0]: 224.0.0.0/24 overlaps 224.0.0.0/3, which is not routable"),
        (["192.0.0.0/24"], "[0]: 192.0.0.0/24 overlaps 192.0.0.8/32"),
        (["2001:db8:a000::%x/48"], "[0]: '2001:db8:a000::%x/48' has a zone"),
        (["192.0.2.0/31"], "[0]: 192.0.2.0/31 is too small"),
        (["2001:db8:a000::/48"], "[0]: 2001:db8:a000::/48 needs ipv6 = true"),
        (["192.0.2.0/24", "192.0.2.128/25"], "[1]: 192.0.2.128/25 overlaps 192.0.2.0/24, which is given"),
    ]
]
MISTAKES += [
    (RATE, EXCHANGE.replace(good, bad), message)
    for good, bad, message in [
        ('"IX"', '"A"', "16: exchange[0].name: the name A is used twice"),
        ("= 9", "= 2", "17: exchange[0].number: AS 2 is declared twice"),
        ('"R3"', '"A"', "18: exchange[0].members: there is no router A"),
        ('"R3"', '"R1"', "18: exchange[0].members: R1 is a member twice"),
        (', "R3"', "", "18: exchange[0].members: list should have at least 2 items"),
        ('"R3"]', '"R3"]\nprepend = { R2 = 1 }', "19: exchange[0].prepend: R2 is not a member"),
    ]
]


@pytest.mark.parametrize(("good", "bad", "message"), MISTAKES)
def test_a_mistake_is_one_line_with_file_place_and_cause(tmp_path, good, bad, message):
    path = tmp_path / "net.toml"
    path.write_text(GOOD.replace(good, bad))
    with pytest.raises(UserError) as raised:
        load_topology(path)
    assert str(raised.value).startswith(f"{path}:{message}")
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(GOOD.replace("R1", "R 1"), "is not a name"), ("[[as", "not valid TOML"), (None, "no such")],
)
def test_the_command_exits_2_on_a_mistake(tmp_path, content, cause):
    path = tmp_path / "net.toml"
    if content:
        path.write_text(content)
    done = passgate("lab", "up", path)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert str(path) in line
    assert cause in line


def test_an_endless_file_is_refused():
    with pytest.raises(UserError, match="/dev/zero: is longer than the limit"):
        load_topology("/dev/zero")


def test_a_link_takes_its_subnet_from_its_provider(tmp_path):
    (tmp_path / "net.toml").write_text(GOOD)
    port = Layout(load_topology(tmp_path / "net.toml")).node("R1").port("R2")
    assert (str(port.addresses[0]), str(port.far.addresses[0])) == ("10.2.128.6/30", "10.2.128.5/30")
    assert (port.peer, port.far.peer) == ("provider", "customer")
    assert port.rate == port.far.rate == 1_500_000


@pytest.mark.parametrize("name", ["figure1", "partial", "deterlab", "exchange"])
def test_shipped_topologies_give_every_interface_an_address_of_its_own(name):
    layout = Layout(load_topology(shipped_topologies()[name]))
    ports = [port for link in layout.links for port in link if port.node.role != "exchange"]
    addresses = [address.ip for port in ports for address in port.addresses]
    addresses += [address for exchange in layout.exchanges for address in exchange.addresses]
    addresses += [address for router in layout.routers for address in router.loopbacks]
    assert len(addresses) == len(set(addresses))
    assert all(len(domain.reachable()) == len(layout.domains) - 1 for domain in layout.domains)
    for node in set(layout.nodes.values()) - set(layout.exchanges):
        assert all(own in prefix for own, prefix in zip(node.addresses, node.domain.aggregates, strict=True))


def test_an_exchange_makes_its_members_peers_and_is_no_hop():
    layout = Layout(load_topology("exchange"))
    port = layout.node("R2").port("IX")
    assert [str(address) for address in port.addresses] == ["10.0.1.2/24", "2001:db8:0:1::2/64"]
    assert {other.number for other in port.node.domain.neighbours(Peer.PEER)} == {64501, 64503}
    assert 'EXCHANGE "02:00:0a:00:01:01=64501 02:00:0a:00:01:03=64503"' in click_config(port.node, Path("s"))


def test_a_missing_frr_is_named_when_a_topology_needs_it(monkeypatch, tmp_path):
    monkeypatch.setenv(frr.VARIABLE, str(tmp_path))
    directory = RunDirectory(tmp_path)
    with pytest.raises(
        UserError,
        match=r"^AS 64502 has bgp = .frr., but FRR's zebra and bgpd are not in .*apt-get install frr$",
    ):
        make_plan(load_topology("exchange"), directory)
    (tmp_path / "other").mkdir()
    assert make_plan(parse_topology(GOOD), RunDirectory(tmp_path / "other")).services


def test_no_node_can_have_the_name_of_the_record_of_withdrawn_prefixes(tmp_path):
    name = RunDirectory(tmp_path).withdrawn.name
    with pytest.raises(ValueError, match="is not a name"):
        AutonomousSystem(number=1, routers=[name])


def test_no_path_leads_through_a_valley_or_across_two_peerings():
    # 1 and 3 share the customer 2; 3, 4 and 5 are a chain of peers.
    providers = ["R1", "R3", None, None]
    document = {
        "version": 1,
        "as": [{"number": number, "routers": [f"R{number}"]} for number in range(1, 6)],
        "link": [
            {"ends": [f"R{near}", f"R{far}"], "provider": provider}
            for (near, far), provider in zip(itertools.pairwise(range(1, 6)), providers, strict=True)
        ],
    }
    domains = Layout(Topology.model_validate(document)).domains
    reachable = {domain.number: {other.number for other in domain.reachable()} for domain in domains}
    assert reachable == {1: {2}, 2: {1, 3, 4}, 3: {2, 4}, 4: {2, 3, 5}, 5: {4}}


def sized(ases, routers=1, hosts=0, **more):
    systems = [
        {
            "number": asn,
            "routers": [f"R{asn}_{it}" for it in range(routers)],
            "hosts": {f"H{asn}_{it}": f"R{asn}_0" for it in range(hosts)},
        }
        for asn in range(1, ases + 1)
    ]
    return {"version": 1, "as": systems, **more}


@pytest.mark.parametrize(
    ("fits", "too_large", "cause"),
    [
        ((250, 1, 7), (250, 1, 8), "2,250 nodes, and a lab has up to 2,000"),
        ((15, 64), (16, 64), "32,256 links, and a lab has up to 32,000"),
    ],
)
def test_a_lab_has_a_largest_size(fits, too_large, cause):
    assert Topology.model_validate(sized(*fits))
    with pytest.raises(ValueError, match=cause):
        Topology.model_validate(sized(*too_large))


def test_overlapping_prefixes_are_found_in_any_order():
    apart = ["20.0.0.0/8", "22.0.0.0/24", "22.0.2.0/24", "2001:db8:a000::/48"]
    for order in itertools.permutations(apart):
        for last, overlaps in ("20.9.0.0/16", True), ("22.0.0.0/8", True), ("22.0.1.0/24", False):
            document = sized(1, ipv6=True)
            document["as"][0]["prefixes"] = [*order, last]
            with pytest.raises(ValueError, match="given out already") if overlaps else nullcontext():
                Topology.model_validate(document)


@pytest.mark.parametrize("timeout", [float("nan"), float("inf")])
def test_a_timeout_is_a_number_of_seconds(timeout):
    with pytest.raises(UserError, match="from 0 to 86400 seconds"):
        lasting_lab(parse_topology(GOOD), None, "lab", timeout)
