import re
from pathlib import Path

import pytest

from passgate import tomlfile
from passgate.control.config import load_config
from passgate.errors import UserError

EXAMPLE = Path(__file__).parents[2] / "configs/controller.toml"
GOOD = """\
version = 1
asn = 64500
prefixes = [
  "10.1.0.0/16",
]
endpoints = ["10.1.0.1"]
state_directory = "state"
run_directory = "run"

[dataplane]
socket = "engine.sock"
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "c.toml"


def test_the_example_shows_the_true_defaults_and_does_not_advertise(path):
    path.write_text(re.sub(r"^# (\w+ = )", r"\1", EXAMPLE.read_text(), flags=re.M))
    assert load_config(path) == load_config(EXAMPLE)
    assert not load_config(EXAMPLE).advertise


def test_the_example_turns_on_what_a_config_that_is_silent_does_not_get(path):
    def extras(config):
        keys = config.keys
        return config.dataplane.lease_seconds, keys.rotate_seconds, keys.retire_old, config.metrics.enabled

    path.write_text(GOOD)
    assert extras(load_config(path)) == (0, 0, False, False)
    assert extras(load_config(EXAMPLE)) == (1800, 7 * 86400, True, True)


def test_paths_start_at_the_file_and_advertising_is_opt_in(path):
    path.write_text(GOOD)
    config = load_config(path)
    assert (config.dataplane.socket, config.advertise) == (path.parent / "engine.sock", False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2\nnovel = 1", ":1: version: input should be 1"),
        ("asn = 64500", "", ": asn: is required"),
        ("asn = 64500", "ans = 64500", ":2: ans: unknown key"),
        ("64500", "23456", ":2: asn: 23456 only stands in"),
        ("64500", "true", ":2: asn: input should be a valid integer"),
        ("64500", "", ": not valid TOML: Invalid value (at line 2, column 7)"),
        ("0.0/16", "0.1/16", ":3: prefixes[0]: 10.1.0.1/16 has host bits set"),
        ("10.1.0.0/16", "0.0.0.0/0", ":3: prefixes[0]: a default route has no origin"),
        ('"10.1.0.1"', '"127.0.0.1"', ":6: endpoints[0]: 127.0.0.1 is not routable"),
        ('"10.1.0.1"', '"10.2.0.1"', ":6: endpoints[0]: 10.2.0.1 is in none of `prefixes`"),
        ('"10.1.0.1"', '"10.1.0.1", "10.1.0.2"', ":6: endpoints[1]: there is already an IPv4 endpoint"),
        ('"run"', f'"{"r" * 100}"', ":8: run_directory: "),
        ('"run"', '"r\\u0000n"', ":8: run_directory: must name a file or directory"),
        ("[dataplane]", '[bgp]\naddress = "::1%x; run y"\n[dataplane]', ":11: bgp.address: what follows %"),
        ('"run"', '""', ":8: run_directory: must name a file or directory"),
        ('["10.1.0.1"]', '"10.1.0.1"', ":6: endpoints: must be a list"),
        ("[dataplane]", "[keys]\nhold_seconds = inf\n[dataplane]", ":11: keys.hold_seconds: input should be"),
        ('socket = "engine.sock"', "", ":10: dataplane.socket: is required"),
        ("[dataplane]", "[bgp]\nattribute_type = 2\n[dataplane]", ":11: bgp.attribute_type: input should be"),
    ],
)
def test_a_mistake_gets_one_line(path, old, new, message):
    path.write_text(GOOD.replace(old, new))
    with pytest.raises(UserError) as raised:
        load_config(path)
    assert str(raised.value).startswith(f"{path}{message}")
    assert "\n" not in str(raised.value)


RESERVING = re.sub(
    r"^#   ",
    "",
    EXAMPLE.read_text()
    .replace("advertise = false", "advertise = true")
    .replace('# kind = "click"', 'kind = "bmv2"'),
    flags=re.M,
)
SECOND = '\n[[reservation]]\nrate = 1\nsource = "198.51.100.128/25"\n'


def test_the_example_reservation(path):
    path.write_text(RESERVING)
    (declared,) = load_config(path).reservations
    assert (declared.number, declared.rate) == (7, 500_000)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\nadvertise = true", "", "reservation[0]: needs `endpoints` and `advertise = true`"),
        ("100.128/25", "100.0/23", "reservation[0].source: 198.51.100.0/23 is in none of `prefixes`"),
        ("203.0.113.9/32", "2001:db8::/32", "reservation[0].destination: must be an IPv4 prefix"),
        ("203.0.113.9/32", "0.0.0.0/0", "reservation[0].destination: a default route has no path"),
        ('= "500kbps"', '= "fast"', "reservation[0].rate: 'fast' is not a rate"),
        ('= "500kbps"', "= 0", "reservation[0].rate: must be more than 0"),
        ("= 6250", "= 65536", "reservation[0].burst: must be at most 65535 bytes"),
        ("addresses alone", SECOND + 'number = 7\ndestination = "10.0.0.0/8"', "has a reservation 7 already"),
        ("addresses alone", SECOND + 'number = 8\ndestination = "203.0.0.0/8"', "also match reservation 7"),
        (
            "# siblings = []",
            'siblings = ["198.51.100.1"]',
            "fpac.siblings[0]: 198.51.100.1 is listed already",
        ),
        (
            "# siblings = []",
            'siblings = ["10.0.0.1"]',
            "fpac.siblings[0]: 10.0.0.1 is not a routable address in",
        ),
        (
            "# siblings = []",
            'siblings = ["198.51.100.2"]',
            "fpac.siblings: needs each router's address in each",
        ),
    ],
)
def test_a_mistake_in_a_reservation(path, old, new, message):
    path.write_text(RESERVING.replace(old, new))
    with pytest.raises(UserError, match=re.escape(message)):
        load_config(path)


def test_a_reservation_cannot_cover_a_shared_prefix(path):
    path.write_text(
        re.sub(r"^(# )?shared_prefixes = .*", 'shared_prefixes = ["198.51.100.0/24"]', RESERVING, flags=re.M)
    )
    with pytest.raises(UserError, match="overlaps `shared_prefixes`"):
        load_config(path)


def test_a_tilde_is_the_home_directory(path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/operator")
    path.write_text(EXAMPLE.read_text().replace('"/run/passgate/controller"', '"~/run"'))
    assert str(load_config(path).run_directory) == "/home/operator/run"


@pytest.mark.parametrize("router", ["border-router", "replay-router", "fpac-router"])
def test_the_example_files_describe_one_router(router):
    click = EXAMPLE.with_name(f"{router}.click").read_text()
    bird = EXAMPLE.with_name("bird.conf").read_text()
    config = load_config(EXAMPLE)
    assert f"$SOCKET {config.dataplane.socket}" in click
    assert f"AS {config.asn}," in click
    assert f"PREFIXES {' '.join(map(str, config.prefixes))}," in click
    on_link = re.search(r"ADDRESSES (\S+)/\d+ (\S+)/\d+", click).groups()
    assert list(on_link) == re.findall(r"local (\S+) as", bird)
    assert "GTSM true" in click
    assert bird.count("ttl security on;") == len(on_link)


def test_a_missing_file(path):
    with pytest.raises(UserError, match="No such file"):
        load_config(path)


def test_lines_in_arrays_of_tables(path):
    class Link(tomlfile.Table):
        rate: int

    class Topology(tomlfile.Table):
        link: list[Link]

    path.write_bytes(b'[[link]]\r\nrate = 1\r\n[[link]]\r\n# rate = 2\r\nrate = "fast"')
    with pytest.raises(UserError, match=r"c.toml:5: link\[1\].rate: "):
        tomlfile.load(path, Topology)


def test_version_1_is_read():
    config = load_config(Path(__file__).parent / "data/controller-v1.toml")
    assert (config.dataplane.switch.replay.window, config.reservations[0].rate) == (11, 500_000)
    assert (config.bgp.password_file.name, config.keys.sharing.port) == ("bgp-password.conf", 61254)
