"""What another user of the machine gets from a running key server."""

import subprocess
import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from socket import AF_UNIX, socket
from types import SimpleNamespace

import pytest

from passgate.control.config import status_socket_of
from passgate.control.status import read_key_server
from passgate.errors import UserError
from passgate.piskes import authority
from passgate.piskes.client import KeyClient, Wanted
from passgate.piskes.delegation import Delegation
from passgate.wire.piskes.hierarchy import DNS
from support.keyservers import eventually, free_endpoint
from support.strangers import as_stranger, open_directory

pytestmark = pytest.mark.lab

TOKEN = "0123456789abcdef" * 2
GUARDED, OPEN = ip_address("127.0.0.53"), ip_address("127.0.0.54")
SETTINGS = """\
version = 1
asn = 64500
state_directory = "state"
run_directory = "run"
[piskes]
credentials = "as"
repository = "ca/repository"
listen = ["{server}"]
delegate = [
    {{ address = "127.0.0.53", protocols = ["dns"], token_file = "token" }},
    {{ address = "127.0.0.54", protocols = ["dns"] }},
]
"""


@pytest.fixture(scope="module")
def running():
    with open_directory() as home:
        server, config, log = free_endpoint("127.0.0.1"), home / "server.toml", home / "log"
        authority.create_ca(home / "ca")
        authority.issue(home / "ca", home / "as", 64500, ["127.0.0.0/16"], [server])
        (home / "ca.pem").write_bytes((home / "ca/ca.pem").read_bytes())
        (home / "ca.pem").chmod(0o644)
        (home / "token").touch(0o600)
        (home / "token").write_text(TOKEN)
        config.write_text(SETTINGS.format(server=server))

        def listens():
            with suppress(UserError):
                return read_key_server(status_socket_of(config)).listening

        command = [Path(sys.executable).with_name("passgate"), "piskes", "server", config]
        with log.open("w") as errors, subprocess.Popen(command, stderr=errors, umask=0) as process:
            try:
                eventually(listens, 120)
                yield SimpleNamespace(home=home, pid=process.pid, at=([server], home / "ca.pem"), log=log)
            finally:
                process.terminate()


def test_its_files_memory_and_status_are_closed(running):
    home, process = running.home, Path(f"/proc/{running.pid}")
    for path in (home / "as/master.secret", home / "as/as.key", process / "mem", process / "environ"):
        with pytest.raises(PermissionError):
            as_stranger(path.read_bytes)
    for folder in ("ca/repository", "state", "run"):
        with pytest.raises(PermissionError):
            as_stranger((home / folder / "planted.pem").touch)
    status = str(status_socket_of(home / "server.toml"))
    with pytest.raises(PermissionError):
        as_stranger(lambda: socket(AF_UNIX).connect(status))
    shown = as_stranger((process / "cmdline").read_text) + running.log.read_text()
    assert TOKEN not in shown and (home / "as/master.secret").read_text()[:16] not in shown


def test_every_user_of_a_host_has_that_hosts_keys(running):
    """The protocol knows hosts and not users, as docs/piskes.md says."""

    def fetch():
        with KeyClient(*running.at, timeout=60) as keys:
            return keys.get(Wanted.to_host(GUARDED, DNS), now).key.raw

    now = time.time() + 600  # a key that is given out whenever the epoch changes
    ours = fetch()
    assert as_stranger(fetch) == ours


def test_only_a_token_keeps_a_delegates_secrets_from_its_other_users(running):
    def outcome(source, token=None):
        try:
            with Delegation(*running.at, [DNS], source=source, token=token):
                return "secrets"
        except UserError as error:
            return str(error)

    assert outcome(GUARDED, TOKEN) == "secrets"
    assert "has not shown its token" in as_stranger(lambda: outcome(GUARDED))
    assert as_stranger(lambda: outcome(OPEN)) == "secrets"
    [warning] = [line for line in running.log.read_text().splitlines() if "WARNING" in line]
    assert f"every user at {OPEN} can fetch" in warning
