"""The topology keys for PISKES, NAT and DNS."""

from pathlib import Path

import pytest

from passgate.control.config import load_config
from passgate.errors import UserError
from passgate.lab import piskes
from passgate.lab.layout import Layout
from passgate.lab.plan import make_plan
from passgate.lab.rundir import CONTROLLER_CONFIG, RunDirectory
from passgate.lab.topology import load_topology, shipped_topologies


def edited(tmp_path, *changes):
    text = shipped_topologies()["dns"].read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    (tmp_path / "net.toml").write_text(text)
    return load_topology(tmp_path / "net.toml")


def test_a_host_behind_nat_has_private_addresses():
    layout = Layout(load_topology("dns"))
    laptop, home = layout.node("Laptop"), layout.node("Home")
    assert [str(it) for it in laptop.addresses + home.addresses] == [
        *("192.168.1.2", "fd00:0:0:1::2"),
        *("10.1.3.2", "2001:db8:1:3::2"),
    ]
    assert (laptop.outside, home.outside, laptop.router.name) == (home, home, "R1")
    assert [node.name for node in layout.nodes.values() if node.shielded] == ["NS"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('Laptop = "Home"', 'Laptop = "R1"', r"as\[0\].nat.Laptop: R1 is not in this AS's `hosts`"),
        ('Laptop = "Home"', 'NS = "Home"', "the name NS is used twice"),
        ("number = 64502", "number = 64502\npiskes = true", r"as\[1\].piskes: needs upgraded = true"),
        ("number = 64502", 'number = 64502\nprefixes = ["192.168.7.0/24"]', "overlaps 192.168.0.0/16"),
        ('{ host = "NS" }', '{ host = "R3" }', r"dns_server\[0\].host: there is no host R3"),
        ('{ host = "NS" }', '{ host = "Laptop" }', "Laptop is behind NAT"),
        ('{ host = "NS" }', '{ host = "L" }', "L's AS needs piskes = true"),
        ('host = "C"', 'host = "L"', r"stub\[0\].host: L's AS needs piskes = true"),
        ('host = "C"', 'host = "Laptop"', "Laptop has a stub already"),
        ('server = "NS"', 'server = "Open"', "Open is no dns_server with a guard"),
        ("ipv6 = true", "", r"stub\[1\].family: needs ipv6 = true"),
        ("ipv6 = true", 'ipv6 = true\nmiddlebox = [{ host = "NS" }]', "NS has a guard in its wire already"),
        ("ipv6 = true", 'ipv6 = true\nmiddlebox = [{ host = "C", peers = ["X"] }]', "there is no host X"),
        ("ipv6 = true", 'ipv6 = true\nmiddlebox = [{ host = "L", peers = ["C"] }]', "L's AS needs piskes"),
        ("ipv6 = true", 'ipv6 = true\nmiddlebox = [{ host = "C", peers = ["L"] }]', "L's AS needs piskes"),
        ("ipv6 = true", 'ipv6 = true\nmiddlebox = [{ host = "Laptop", peers = ["Home"] }]', "same public"),
        ("epoch_seconds = 60", "epoch_seconds = 1", "piskes.epoch_seconds: input should be greater"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, old, new, cause):
    with pytest.raises(UserError, match=rf"net.toml:\d+: .*{cause}"):
        edited(tmp_path, (old, new))


def test_a_stub_must_be_able_to_reach_its_server(tmp_path):
    with pytest.raises(UserError, match=r"stub\[0\]: no valley-free path leads from C to NS"):
        Layout(edited(tmp_path, *[(', provider = "R2"', "")] * 2))


def test_an_ass_first_routers_are_its_key_servers_and_know_its_guards(tmp_path):
    more = ", ".join(f'"S{number}"' for number in range(9))
    topology = edited(tmp_path, ('routers = ["R3"]', f'routers = [{more}, "R3"]'), ('NS = "R3"', 'NS = "S2"'))
    directory = RunDirectory(tmp_path)
    make_plan(topology, directory)
    tables = {
        name: load_config(directory.file(name, CONTROLLER_CONFIG)).piskes for name in ("R1", "S7", "R3")
    }
    assert (tables["R3"], tables["R1"].delegates) == (None, ())
    assert [str(it.address) for it in tables["S7"].delegates] == ["10.3.1.2", "2001:db8:3:1::2"]
    layout = Layout(topology)
    shown = Path(piskes.environment(layout.node("NS"), layout, directory)["PASSGATE_TOKEN_FILE"])
    assert all(it.token_file.samefile(shown) for it in tables["S7"].delegates)
    assert "PASSGATE_TOKEN_FILE" not in piskes.environment(layout.node("C"), layout, directory)
    servers = piskes.key_servers(layout.node("NS"))
    assert (len(servers), servers[:3]) == (16, ["10.3.0.3", "2001:db8:3::3", "10.3.0.1"])
