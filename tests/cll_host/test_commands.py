"""`passgate cll`, as far as it needs no network."""

import json
import random
import shlex
import shutil
import stat
from contextlib import suppress
from ipaddress import IPv4Address
from pathlib import Path

import pytest
import typer

from passgate.cli.main import app
from passgate.errors import UserError
from passgate.lan.cll import folder as files
from passgate.lan.cll import plumbing
from passgate.lan.cll.host import own_certificate
from passgate.lan.cll.settings import legacy_hosts
from passgate.wire.lan.certificate import Certificate
from passgate.wire.lan.dhcp import client_key, master_key
from support.samples import private_copy

A, B = "--mac 02:00:00:00:00:0a", "--mac 02:00:00:00:00:0b"
SAMPLE = Path(__file__).parent / "data/ca-v1"


@pytest.fixture
def cll(tmp_path, monkeypatch, capsys):
    """In a folder with the authority `ca`, and the host `a`."""
    command = typer.main.get_command(app)

    def run(words):
        command.main(["cll", *shlex.split(words)], standalone_mode=False)
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    run("ca create ca")
    run(f"ca issue ca a {A} --address 10.0.0.10 --ipv6 2001:db8::a")
    return run


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_certificate_says_what_was_asked(cll):
    cll(f"ca issue ca 'b c' {B} --address 10.0.0.1 --router --dhcp-pool 10.0.0.100-10.0.0.199 --days 2")
    raw = bytes.fromhex(Path("b c/host.cert").read_text().split()[2])
    assert raw[:20] == bytes.fromhex("01 03 02000000000b 0a000001 0a000064 0a0000c7")
    assert int.from_bytes(raw[28:36]) - int.from_bytes(raw[20:28]) == 2 * 86400
    files.read_key(Path("ca/ca.key")).public_key().verify(raw[84:], b"passgate cll 1 certificate" + raw[:84])
    first, second = json.loads(cll("ca show ca --json"))["certificates"]
    assert (first["ipv6"], first["router"]) == ("2001:db8::a", False)
    assert (second["router"], second["dhcp_pool"]) == (True, ["10.0.0.100", "10.0.0.199"])
    assert "router  DHCP server for 10.0.0.100-10.0.0.199" in cll("ca show 'b c'")


def test_secrets_are_private_and_never_shown(cll):
    shown = cll(f"ca issue ca b {B} --json") + cll("ca show ca")
    secrets = list(Path().glob("*/*.key"))
    assert sorted(map(str, secrets)) == ["a/host.key", "b/dhcp.key", "b/host.key", "ca/ca.key"]
    for path in secrets:
        assert [stat.S_IMODE(it.stat().st_mode) for it in (path, path.parent)] == [0o600, 0o700]
        assert path.read_text().split()[2][:16] not in shown


def test_a_renewal_keeps_the_key_and_does_not_need_it(cll):
    key = files.public_key(files.read_key(Path("a/host.key")))
    for days in (5, 6):
        cll(f"ca issue ca a {A} --address 10.0.0.10 --days {days}")
        [it] = files.read_credential(Path("a/host.cert"))
        assert (it.public_key, it.valid_until - it.valid_from) == (key, days * 86400)
        Path("a/host.key").unlink(missing_ok=days == 6)
    assert not Path("a/host.key").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("ca create ca", "exists already"),
        (f"ca issue a b {B}", "holds no authority"),
        (f"ca issue ca ca {B}", "no host may get"),
        (f"ca issue ca a {B}", "belongs to 02:00:00:00:00:0a"),
        (f"ca issue ca b {B} --address 10.0.0.10", "10.0.0.10 is certified for 02:00:00:00:00:0a"),
        (f"ca issue ca b {B} --address 10.0.0.1 --ipv6 2001:db8::a", "2001:db8::a is certified for"),
        (f"ca issue ca b {B} --address 10.0.0.1 --ipv6 fe80::ff:fe00:a", "fe80::ff:fe00:a is certified for"),
        (f"ca issue ca b {B} --ipv6 2001:db8::b", "made of its MAC, as 2001:db8::ff:fe00:b is"),
        (f"ca issue ca b {B} --address 10.0.0.1 --dhcp-pool 10.0.0.5-10.0.0.20", "10.0.0.10 is certified"),
        (f"ca issue ca b {B} --address 10.0.0.2 --dhcp-pool 10.0.0.1-10.0.0.3", "is in its pool"),
        (f"ca issue ca b {B} --address 10.0.0.1 --dhcp-pool 10.0.0.9-10.0.0.8", "before its start"),
        (f"ca issue ca b {B} --address 10.0.0.1 --dhcp-pool 10.0.0.0/24", "is not a pool"),
        (f"ca issue ca b {B} --router", "needs an address"),
        (f"ca issue ca b {B} --address 0.0.0.0", "not an address that a host"),
        (f"ca issue ca b {B} --address 10.0.0.1/24", "not an IPv4 address"),
        (f"ca issue ca b {B} --days nan", "a certificate lasts"),
        ("ca issue ca b --mac ff:ff:ff:ff:ff:ff", "not the MAC address of one host"),
        ("ca issue ca b --mac 02:00", "not a MAC address"),
        ("ca show a/host.key", "is no certificate file"),
        ("ca show nothing", "No such file"),
        ("ca show /dev/zero", "longer than the limit of 4096"),
        ("host a w0 --legacy-file /dev/zero", "longer than the limit"),
        ("host a w0 --filter /dev/zero", "longer than the limit"),
        ("status a", "no host is running"),
        ("reload a", "no host is running"),
        ("stop a", "no host is running"),
        ("host a nothing0", "there is no device nothing0"),
        ("host a lo", "not an Ethernet device"),
        ("host a 'x); y'", "no name for a device"),
        ("host a w0 --inline w0", "both sides"),
        ("host a w0 --inline ''", "no name for a device"),
        ("host a w0 --legacy 10.0.0.9", "not ADDRESS=MAC"),
        ("host a w0 --set 'PEERS=1); x'", "not NAME=VALUE"),
        ("host a w0 --set KEY=x", "KEY cannot be set"),
        ("host a w0 --puzzles default --counter-flooding default", "goes with neither"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(cll, words, cause):
    before = contents()
    with pytest.raises(UserError, match=cause):
        cll(words)
    assert contents() == before


def test_an_address_can_be_moved_by_force(cll):
    assert "10.0.0.10" in cll(f"ca issue ca b {B} --address 10.0.0.10 --force")


def test_a_host_refuses_files_that_do_not_belong_together(cll):
    cll("ca create other")
    cll(f"ca issue other b {B}")
    for name, cause in (("host.key", "not for the key"), ("ca.pub", "not from the authority")):
        shutil.copy(f"b/{name}", "a")
        with pytest.raises(UserError, match=cause):
            cll("host a nothing0")
    Path("b/dhcp.key").chmod(0o644)
    with pytest.raises(UserError, match="chmod 600"):
        cll("host b nothing0")


def test_a_stored_authority_opens_and_a_damaged_one_is_left(cll):
    private_copy(SAMPLE).rename("old")
    with pytest.raises(UserError, match=r"192\.0\.2\.100 is certified for 02:00:00:00:00:01"):
        cll(f"ca issue old b {B} --address 192.0.2.100")
    Path("old/issued.json").write_text('{"version": 2}')
    with pytest.raises(UserError, match="from a newer Passgate"):
        cll(f"ca issue old b {B}")
    assert Path("old/issued.json").read_text() == '{"version": 2}'


def test_stored_hosts_open_and_have_their_authoritys_dhcp_keys(cll):
    server, client, ca = (private_copy(SAMPLE.with_name(f"{it}-v1")) for it in ("server", "client", "ca"))
    master = files.read_secret(server / "dhcp.key", "dhcp-master")
    assert master == master_key(files.read_key(ca / "ca.key").private_bytes_raw())
    assert files.read_secret(client / "dhcp.key", "dhcp-client") == client_key(
        master, own_certificate(client)
    )
    assert own_certificate(server).pool == (IPv4Address("10.0.0.100"), IPv4Address("10.0.0.199"))
    assert "02:00:00:00:00:03  10.0.0.100  lease" in cll("ca show client-v1/lease.cert")


def test_what_is_to_be_undone_counts_only_while_its_table_exists(tmp_path, monkeypatch):
    shutil.copy(SAMPLE.with_name("server-v1") / "undo.json", tmp_path)
    monkeypatch.setattr(plumbing, "_tables", lambda: ["passgate_cll_2_x0a1b2c3d"])
    assert plumbing.Undo.pending(tmp_path).devices[0].addressing.plain_addresses == ["10.0.0.10"]
    monkeypatch.setattr(plumbing, "_tables", lambda: ["passgate_cll_2_xffffffff"])
    assert plumbing.Undo.pending(tmp_path) is None


def test_a_changed_certificate_is_refused_or_fails_its_signature(cll):
    raw, chance = files.read_line(Path("a/host.cert"), "certificate"), random.Random(1)
    authority, read = files.read_line(Path("a/ca.pub"), "authority"), []
    for at in range(len(raw)):
        with suppress(ValueError):
            read.append(
                Certificate.decode(raw[:at] + bytes([raw[at] ^ chance.randrange(1, 256)]) + raw[at + 1 :])
            )
    assert len(read) > 130
    assert [
        Certificate.decode(raw).is_signed_by(authority),
        any(it.is_signed_by(authority) for it in read),
    ] == [
        True,
        False,
    ]


def test_the_list_of_legacy_hosts(tmp_path):
    path = tmp_path / "legacy"
    path.write_bytes(
        b"\xef\xbb\xbf# printer\r\n10.0.0.9 02-00-00-00-00-0A\r\n\r\n10.0.0.1/24 = 02:00:00:00:00:01 # r"
    )
    assert legacy_hosts(["10.0.0.9=02:00:00:00:00:0a"], path) == [
        "10.0.0.9=02:00:00:00:00:0a",
        "10.0.0.1/24=02:00:00:00:00:01",
    ]
    with pytest.raises(UserError, match=r"legacy:2: 10\.0\.0\.9 is listed already"):
        legacy_hosts(["10.0.0.9=02:00:00:00:00:0b"], path)
    with pytest.raises(UserError, match="at most 256"):
        legacy_hosts(f"{IPv4Address('10.0.0.1') + it}=02:00:00:00:00:01" for it in range(257))
