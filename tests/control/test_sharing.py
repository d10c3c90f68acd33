"""A generator and its followers over real TLS on loopback. The tests say what their data planes have."""

import asyncio
import functools
import ssl
import subprocess
import time
from collections import Counter
from contextlib import suppress

import pytest

from control.feed import US, private
from control.network import PASSGATE
from passgate.control import state
from passgate.control.config import ControllerConfig, load_config
from passgate.control.custody import Health, open_identity
from passgate.control.keyring import KeyRing
from passgate.control.sharing import channel, follower, generator
from passgate.control.sharing.credentials import make_credentials, tls_context
from passgate.errors import UserError
from support.ports import free_port

GENERATOR, FOLLOWER, STRANGER = "127.0.0.1", "127.0.0.2", "127.0.0.3"
FIRST = state.Identity(US, 1000, 0, 0, private(1))
HOLD_DOWN = 10


class Router:
    def __init__(self, root, port, address, identity=FIRST, asn=US, credentials="sharing.pem"):
        self.directory = root / address
        if identity and not self.directory.exists():
            state.save_identity(self.directory, identity)
        sharing = {"credentials": root / credentials, "address": address, "port": port}
        config = ControllerConfig(
            version=1,
            asn=asn,
            prefixes=["10.1.0.0/16"],
            advertise=True,
            state_directory=self.directory,
            run_directory="run",
            dataplane={"socket": "engine.sock"},
            keys={
                "hold_down_seconds": HOLD_DOWN,
                "retire_old": True,
                "sharing": sharing | {"generator": GENERATOR, "followers": [FOLLOWER]},
            },
        )
        found = open_identity(config)
        self.counters, self.health = Counter(), Health(True, True)
        keys = KeyRing(found or state.Identity.generate(asn), 1, self.counters)
        if address == GENERATOR:
            self.role = generator.Generator(config, keys, lambda: self.health, self.counters)
        else:
            self.role = follower.Follower(config, config.keys.sharing, keys, lambda: self.health, bool(found))
        self.custody = self.role.custody
        self._started = time.time()
        self._task = asyncio.create_task(self.role.serve())

    async def stop(self):
        self._task.cancel()
        await asyncio.wait([self._task])

    @property
    def saved(self):
        return state.load_identity(self.directory, US)

    @property
    def status(self):
        return self.role.status(time.time())

    @property
    def problem(self):
        return self.status.followers[0].problem

    def phase_at(self, now):
        self.role.tick(now, self._started + now)
        return self.status.phase


@pytest.fixture
def port():
    return free_port(GENERATOR)


@pytest.fixture
def start(tmp_path, port, monkeypatch):
    monkeypatch.setattr(channel, "LOOK_SECONDS", 0.005)
    monkeypatch.setattr(follower, "RECONNECT_SECONDS", 0.05)
    monkeypatch.setattr(generator, "REST_SECONDS", 0.02)
    make_credentials(tmp_path / "sharing.pem")
    return functools.partial(Router, tmp_path, port)


def in_a_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(asyncio.wait_for(test(*arguments, **fixtures), 60))

    return run


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


async def in_step(start):
    leader, other = start(GENERATOR), start(FOLLOWER)
    await until(lambda: not leader.problem)
    return leader, other


@in_a_loop
async def test_each_step_of_a_rekey_waits_for_the_follower(start, caplog):
    caplog.set_level("DEBUG")
    leader, other = await in_step(start)
    before = leader.custody.offer()
    await leader.role.rotate()
    other.health = Health(installed=False, advertised=True)
    await until(lambda: other.saved == leader.saved)
    assert leader.phase_at(0) == other.status.phase == "distributing"
    assert leader.custody.offer() == other.custody.offer() == before
    assert leader.status.waiting_for == f"{FOLLOWER} does not have the keys in its data plane"

    other.health = Health(installed=True, advertised=False)
    await until(lambda: leader.phase_at(0) == other.status.phase == "hold_down")
    assert leader.custody.offer() == other.custody.offer()
    assert (leader.custody.offer().new, leader.custody.offer().old) == (leader.saved.new.public, before.new)
    assert [leader.phase_at(now) for now in (0, 100)] == ["hold_down"] * 2

    other.health = Health(True, True)
    await until(lambda: not leader.status.waiting_for)
    assert [leader.phase_at(now) for now in (100, 109, 110)] == ["hold_down", "hold_down", "overlap"]
    assert leader.phase_at(10**5) == "overlap"  # the follower still stamps with the old value
    await until(lambda: not leader.problem)
    assert [leader.phase_at(10**5 + wait) for wait in (0, 7199, 7201)] == ["overlap", "overlap", "steady"]
    await until(lambda: other.saved == leader.saved)
    assert (other.saved.stamp_parity, other.saved.old) == (1, None)
    assert other.saved.new.raw.hex() not in caplog.text


@in_a_loop
async def test_a_withheld_value_stays_so_across_restarts(start):
    leader, other = await in_step(start)
    before = leader.custody.offer()
    await leader.role.rotate()
    await until(lambda: other.saved == leader.saved)
    await leader.stop(), await other.stop()
    leader = start(GENERATOR)
    assert (leader.phase_at(0), leader.custody.offer()) == ("distributing", before)
    other = start(FOLLOWER)
    assert other.custody.offer() == before
    await until(lambda: leader.phase_at(0) == other.status.phase == "hold_down")
    await leader.stop(), await other.stop()
    assert start(FOLLOWER).custody.offer().new == leader.saved.new.public


@in_a_loop
async def test_a_rekey_needs_every_router_and_may_be_asked_of_any(start):
    leader, other = await in_step(start)
    await other.stop()
    await until(lambda: leader.problem)
    with pytest.raises(UserError, match=f"but {FOLLOWER} is not connected"):
        await leader.role.rotate()
    await leader.stop()
    other = start(FOLLOWER)
    with pytest.raises(UserError, match=f"the key generator {GENERATOR} is not connected"):
        await other.role.rotate()
    assert leader.saved == other.saved == FIRST

    leader = start(GENERATOR)
    await until(lambda: not leader.problem)
    await other.role.rotate()
    assert other.saved == leader.saved != FIRST
    with pytest.raises(UserError, match="the last re-key"):
        await other.role.rotate()


@in_a_loop
async def test_the_first_value_waits_for_a_follower_that_makes_none_of_its_own(start):
    leader = start(GENERATOR, None)
    assert (leader.phase_at(0), leader.custody.offer()) == ("distributing", None)
    other = start(FOLLOWER, None)
    assert (other.status.phase, other.saved) == ("joining", None)
    await until(lambda: leader.phase_at(0) == other.status.phase == "steady")
    assert other.saved == leader.saved
    assert other.custody.offer().new == leader.saved.new.public


@in_a_loop
async def test_a_follower_that_was_left_out_catches_up(start):
    latest = state.Identity(US, 3000, 0, 0, private(3), private(2))
    leader, other = start(GENERATOR, latest), start(FOLLOWER)
    await until(lambda: not leader.problem)
    assert other.saved == latest


@pytest.mark.parametrize("disk", [None, state.Identity(US, 999, 1, 1, private(9))])
@in_a_loop
async def test_a_generator_that_has_lost_its_disk_takes_no_follower_with_it(start, disk):
    leader, other = start(GENERATOR, disk), start(FOLLOWER)
    await until(lambda: "does not follow from" in leader.problem)
    assert other.saved == FIRST
    assert other.custody.offer().new == FIRST.new.public


@in_a_loop
async def test_a_follower_that_cannot_save_says_so(start):
    leader, other = await in_step(start)
    (other.directory / "identity.new").mkdir()
    await leader.role.rotate()
    await until(lambda: "cannot write" in leader.problem)
    assert (leader.phase_at(0), other.custody.identity) == ("distributing", FIRST)


@in_a_loop
async def test_other_credentials_or_another_as_get_nothing(start, tmp_path):
    make_credentials(tmp_path / "other.pem")
    leader, other = start(GENERATOR), start(FOLLOWER, None, credentials="other.pem")
    await until(lambda: "other credentials" in other.status.waiting_for)
    await other.stop()
    other = start(FOLLOWER, None, asn=US + 1)
    await until(lambda: f"a router of AS {US + 1}" in leader.problem)
    assert other.saved is None


async def reply_to(port, source, line, context=None):
    """All that the generator sends before it hangs up, or its first line."""
    with suppress(OSError):
        reader, writer = await asyncio.open_connection(GENERATOR, port, local_addr=(source, 0), ssl=context)
        try:
            writer.write(line)
            return await reader.readline()
        finally:
            writer.transport.abort()
    return b""


@in_a_loop
async def test_only_a_listed_address_with_the_credentials_hears_the_values(
    start, port, tmp_path, monkeypatch
):
    monkeypatch.setattr(generator, "CONNECTIONS_PER_FOLLOWER", 100)
    leader, other = await in_step(start)
    hello = channel.Report(asn=US, installed=None, advertised=False).model_dump_json().encode() + b"\n"
    right, outdated = (tls_context(tmp_path / "sharing.pem", server=False) for _ in range(2))
    outdated.minimum_version = outdated.maximum_version = ssl.TLSVersion.TLSv1_2
    anonymous, foreign = (ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) for _ in range(2))
    make_credentials(tmp_path / "other.pem")
    foreign.load_cert_chain(tmp_path / "other.pem")
    for context in (anonymous, foreign):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE

    secret = FIRST.new.raw.hex().encode()
    for source, context in [
        (STRANGER, right),
        *((FOLLOWER, it) for it in (None, outdated, anonymous, foreign)),
    ]:
        assert secret not in await reply_to(port, source, hello, context)
    await until(lambda: leader.counters["sharing_refused"] == 5)
    assert not leader.problem

    await other.stop()
    for line in (b"{}\n", b"x" * 20_000):
        assert await reply_to(port, FOLLOWER, line, right) == b""
    assert secret in await reply_to(port, FOLLOWER, hello, right)


@in_a_loop
async def test_silent_connections_are_limited_and_end(start, port, monkeypatch):
    leader, _ = await in_step(start)
    monkeypatch.setattr(channel, "HANDSHAKE_SECONDS", 1)
    idle = [await asyncio.open_connection(GENERATOR, port, local_addr=(FOLLOWER, 0)) for _ in range(10)]
    await until(lambda: leader.counters["sharing_refused"] >= 7)
    for reader, writer in idle:
        with suppress(ConnectionError):
            assert await reader.read() == b""
        writer.close()
    assert not leader.problem


@in_a_loop
async def test_a_follower_that_falls_silent_counts_as_gone(start, monkeypatch):
    leader, _ = await in_step(start)
    monkeypatch.setattr(channel, "SILENCE_SECONDS", 0.05)
    await leader.role.rotate()
    await until(lambda: "not connected" in (leader.problem or ""))


def test_the_command_makes_a_private_file_and_replaces_none(tmp_path):
    path = tmp_path / "sharing.pem"
    command = [PASSGATE, "keys", "credentials", path]
    assert subprocess.run(command, capture_output=True).returncode == 0
    made = path.read_bytes()
    assert path.stat().st_mode & 0o777 == 0o600
    again = subprocess.run(command, capture_output=True, text=True)
    assert (again.returncode, again.stderr.count("\n"), path.read_bytes()) == (2, 1, made)


@pytest.mark.parametrize(
    ("content", "mode", "cause"),
    [(None, 0o640, "chmod 600"), (b"", 0o600, "not a file from"), (b"\xff junk", 0o600, "not a file from")],
)
def test_bad_credentials_are_named(tmp_path, content, mode, cause):
    path = tmp_path / "sharing.pem"
    with pytest.raises(UserError, match="No such file"):
        tls_context(path, server=True)
    make_credentials(path)
    if content is not None:
        path.write_bytes(content)
    path.chmod(mode)
    with pytest.raises(UserError, match=f"^{path}: .*{cause}"):
        tls_context(path, server=True)


SETTINGS = """
version = 1
asn = 64500
prefixes = ["10.1.0.0/16"]
endpoints = ["10.1.0.1"]
state_directory = "state"
run_directory = "run"
dataplane.socket = "engine.sock"
[keys]
[keys.sharing]
credentials = "sharing.pem"
address = "10.1.0.1"
generator = "10.1.0.1"
followers = ["10.1.0.2"]
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('address = "10.1.0.1"', 'address = "10.1.0.3"', "address: 10.1.0.3 is neither"),
        ('generator = "10.1.0.1"', 'generator = "0.0.0.0"', "generator: 0.0.0.0 is not a router's"),
        ('["10.1.0.2"]', '["10.1.0.1"]', "is listed already"),
        ('["10.1.0.2"]', '["2001:db8::2"]', "must be IPv4"),
        ('["10.1.0.2"]', "[]", "followers: "),
        ("[keys]", "[keys]\nshared_identity = true", "shared_identity: is for copied files"),
        ("[keys]", "[keys]\nrotate_seconds = 31536000", "rotate_seconds: "),
        ("[keys]", 'fpac.siblings = ["10.1.0.2", "10.1.0.3"]\n[keys]', "lists more routers"),
        ("[keys]", "dataplane.lease_seconds = 0.1\n[keys]", "lease_seconds: must be at least 1"),
        ("[keys]", 'bgp.router_id = "0.0.0.0"\n[keys]', "router_id: no BGP daemon"),
    ],
)
def test_mistakes_in_the_settings(tmp_path, old, new, cause):
    (tmp_path / "c.toml").write_text(SETTINGS.replace(old, new))
    with pytest.raises(UserError, match=rf"c\.toml:\d+: .*{cause}"):
        load_config(tmp_path / "c.toml")
