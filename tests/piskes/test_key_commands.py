"""`passgate piskes`'s commands for keys, certificates and the key server, and its settings."""

import json
import re
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from passgate.cli.piskes import app
from passgate.control.config import load_config, load_key_server_config
from passgate.control.piskes.service import KeyServer
from passgate.control.piskes.status import COUNTERS
from passgate.errors import UserError
from passgate.wire.piskes.epochs import Schedule
from support.keyservers import eventually, free_endpoint
from support.samples import private_copy

ROOT = Path(__file__).parents[2]
FIRST, SECOND = "--secret 00010203040506070001020304050607", "--secret 000102030405060711"
SOURCE, DESTINATION = "--src-host 127.0.0.2", "--dst-host 127.0.0.1"
SETTINGS = """\
version = 1
asn = 64500
state_directory = "state"
run_directory = "run"
[piskes]
credentials = "as"
repository = "ca/repository"
listen = ["127.0.0.1"]
"""


@pytest.fixture(autouse=True)
def in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def piskes(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("options", "key"),
    [
        (f"{FIRST} --protocol 0", "c3b4843c990314f9ac554f9b781cdeb7"),
        (f"{FIRST} --protocol 1 --to-as 0x0001ff0000000112", "a823f5b956de7c0cbc5a6942f5b6fc10"),
        (f"{SECOND} --protocol 1 --to-as 561850441793810 {DESTINATION}", "b5a756caa2e030f3a2b6dbfb03e03eb0"),
        (f"{SECOND} --protocol icmp --to-as 1-ff00:0:112 {SOURCE}", "4cca42cd61ec9f84802b65f7774e9854"),
        (
            f"{SECOND} --protocol 1 --to-as 1-ff00:0:112 {SOURCE} {DESTINATION}",
            "164fc8460825bc1abf88b4689c70f559",
        ),
        (f"{SECOND} --protocol 10000 --to-as 1-ff00:0:112 {DESTINATION}", "2bc8fbb9455531a804cf7fd5e5e512a4"),
        (f"{SECOND} --protocol 10000 --to-as 1-ff00:0:112 {SOURCE}", "3341fe339ec9492dd15509ce3a08b960"),
        (
            f"--secret-file s --protocol 10000 --to-as 1-ff00:0:112 {SOURCE} {DESTINATION}",
            "f7f4d42ced8b7d040be51b2f6837f886",
        ),
    ],
)
def test_derive_prints_scions_answers(options, key):
    Path("s").write_bytes(b"000102030405060711\r\n")
    assert piskes(f"derive --epoch 0,1 {options}") == key + "\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("derive --protocol 1 --epoch 0,1", "one of --secret and --secret-file"),
        (
            "derive --secret c0ffe --protocol 1 --epoch 0,1",
            "^--secret: must be pairs of hex digits, at least one$",
        ),
        ("derive --secret-file absent --protocol 1 --epoch 0,1", "absent: No such file"),
        ("derive --secret 00 --protocol 65536 --epoch 0,1", "--protocol: '65536' is not"),
        ("derive --secret 00 --protocol 1 --epoch 1,0", "--epoch"),
        ("derive --secret 00 --protocol 1 --epoch 0,4294967296", "--epoch"),
        ("derive --secret 00 --protocol 1 --epoch 0,1 --src-host 0.0.0.0", "needs --to-as"),
        ("derive --secret 00 --protocol 1 --epoch 0,1 --to-as 1 --dst-host x", "--dst-host"),
        ("ca create ca --as 9-3", "--as: the range 9-3 is empty"),
        ("ca create ca --prefix 10.0.0.1/8", "host bits set"),
        ("ca issue ca as --as 1 --prefix 10.0.0.0/8 --key-server 10.0.0.1", "ca.key: No such file"),
        ("ca issue ca as --as 1 --prefix 10.0.0.0/8 --key-server 10.0.0.1:0", "no valid port"),
        ("fetch 127.0.0.1 --protocol 7 --key-server name --trust t", "not a key server's address"),
        ("fetch 127.0.0.1 --protocol 7 --key-server 127.0.0.1 --trust t", "t: No such file"),
        ("fetch 127.0.0.1 --protocol 7 --key-server 127.0.0.1 --trust /dev/zero", "longer than the limit"),
        ("derive --secret-file /dev/zero --protocol 1 --epoch 0,1", "longer than the limit"),
        ("supply s --protocol 7 --key-server 127.0.0.1 --trust t", "7 has no secret value of its own"),
    ],
)
def test_mistakes_are_named(line, cause):
    with pytest.raises(UserError, match=cause):
        piskes(line)


def test_a_server_by_itself_from_the_ca_to_a_key():
    server, metrics = free_endpoint("127.0.0.1"), free_endpoint("127.0.0.2")
    piskes("ca create ca --as 64500-64501")
    piskes(f"ca issue ca as --as 64500 --prefix 127.0.0.0/16 --key-server {server}")
    Path("s.toml").write_text(
        SETTINGS.replace("127.0.0.1", str(server))
        + f'[metrics]\naddress = "{metrics.address}"\nport = {metrics.port}'
    )

    def listening():
        with suppress(UserError):
            return json.loads(piskes("status s.toml --json"))["listening"]

    def scrape():
        with (
            suppress(OSError),
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://{metrics}/metrics"
            ) as page,
        ):
            return page.read().decode()

    command = [Path(sys.executable).with_name("passgate"), "piskes", "server", "s.toml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert eventually(listening, 60) == [str(server)]
            fetch = f"fetch 127.0.0.53 --protocol dns --key-server {server} --trust ca/ca.pem"
            got = json.loads(piskes(f"{fetch} --json"))
            begin, end = Schedule(64500).epoch(Schedule(64500).index(64500, got["begin"]))
            ends = "--to-as 64500 --src-host 127.0.0.53 --dst-host 127.0.0.1"
            assert (
                piskes(f"derive --secret-file as/master.secret --protocol dns --epoch {begin},{end} {ends}")
                == got["key"] + "\n"
            )
            with pytest.raises(UserError, match=r"127\.0\.0\.1 cannot have the keys of 127\.0\.0\.8"):
                piskes(f"{fetch} --host 127.0.0.8")
            with pytest.raises(UserError, match=r"dns is not delegated to 127\.0\.0\.1"):
                piskes(f"supply s --protocol dns --key-server {server} --trust ca/ca.pem")
            with pytest.raises(UserError, match="another controller is using it"):
                piskes("server s.toml")
            status, page = piskes("status s.toml"), eventually(scrape)
        finally:
            process.send_signal(signal.SIGTERM)
        log = process.stderr.read()
    assert process.returncode == 0 and "Traceback" not in log
    assert re.search(r"^host_not_an_end +1$", status, re.M)
    assert 'passgate_piskes_events_total{event="host_not_an_end"} 1.0' in page
    assert not any(
        it in log + status + page for it in (got["key"], Path("as/master.secret").read_text().strip())
    )


@pytest.mark.parametrize(
    ("addition", "cause"),
    [
        ("epoch_seconds = 1", ":9: piskes.epoch_seconds: input should be greater than or equal to 2"),
        ('prefetch = "none"', ':9: piskes.prefetch: must be "all", or a list of AS numbers'),
        ("passport_peers = [7]", ":9: piskes.passport_peers: needs BGP"),
        (
            '[[piskes.delegate]]\naddress = "10.0.0.1"\nprotocols = [53]',
            "protocols[0]: 53 has no secret value",
        ),
        (
            '[[piskes.nat]]\ninside = "10.0.0.0/8"\noutside = "192.0.2.1"\n' * 2,
            "nat[1]: 10.0.0.0/8 is listed already",
        ),
        ('[dataplane]\nsocket = "x"', "run it with `passgate controller`"),
    ],
)
def test_mistakes_in_the_settings(addition, cause):
    Path("s.toml").write_text(SETTINGS + addition)
    with pytest.raises(UserError, match=re.escape(cause)):
        load_key_server_config(Path("s.toml"))


def test_stored_credentials_and_settings_of_version_1_open():
    folder = private_copy(Path(__file__).parent / "data/v1")
    secret = (folder / "as64500/master.secret").read_text()
    config = load_key_server_config(folder / "key-server.toml")
    server = KeyServer(config.asn, config.piskes, config.state_directory)
    assert (server.status().epoch_seconds, server.own.credentials.secret.raw) == (3600, bytes.fromhex(secret))
    piskes("ca issue v1/ca v1/as64500 --as 64500 --prefix 192.0.2.0/25 --key-server 192.0.2.1")
    assert (folder / "as64500/master.secret").read_text() == secret


def test_passport_peers_need_our_value():
    Path("c.toml").write_text(SETTINGS + 'passport_peers = [7]\n[dataplane]\nsocket = "x"')
    with pytest.raises(UserError, match="needs `advertise = true`"):
        load_config(Path("c.toml"))


def test_the_example_shows_the_true_defaults():
    example = ROOT / "configs/key-server.toml"
    Path("s.toml").write_text(re.sub(r"^# (\w+ = )", r"\1", example.read_text(), flags=re.M))
    assert load_key_server_config(Path("s.toml")) == load_key_server_config(example)
    Path("s.toml").write_text(re.sub(r"^#   ", "", example.read_text(), flags=re.M))
    table = load_key_server_config(Path("s.toml")).piskes
    assert table.nats and table.delegates[0].protocols == table.engines[0].protocols == (65053,)


def test_the_pages_name_every_counter_and_only_real_tests():
    page = (ROOT / "docs/piskes-server.md").read_text()
    assert [
        it for it in COUNTERS if f"`{it}`" not in page and f"| `{it.removeprefix('host_')}` |" not in page
    ] == []
    folders = ROOT / "tests/piskes", ROOT / "tests/key_server"
    tests = "".join(it.read_text() for folder in folders for it in folder.glob("test_*.py"))
    cited = re.findall(r"`(test_\w+)`", (ROOT / "docs/piskes.md").read_text())
    assert cited and [it for it in cited if f"def {it}(" not in tests] == []
