"""What another user of the machine gets from a running host."""

import os
import stat
import subprocess
import sys
from ipaddress import IPv4Address
from pathlib import Path
from socket import AF_UNIX, socket

import pytest

from passgate.errors import UserError
from passgate.lan.cll import remote
from passgate.lan.cll.authority import Authority, Enrolment
from passgate.lan.cll.host import stop_host
from support.strangers import NOBODY, as_stranger, open_directory

pytestmark = pytest.mark.lab

MAC = "02:00:00:00:00:01"
SERVER = Enrolment(MAC, IPv4Address("10.0.0.1"), pool=(IPv4Address("10.0.0.8"), IPv4Address("10.0.0.9")))
IN_A_NAMESPACE = f"""ip link add eth0 address {MAC} type veth peer name lan
    ip address add 10.0.0.1/24 dev eth0
    exec "$@"
"""


def test_no_file_socket_or_process_of_a_host_is_open():
    with open_directory() as home:
        Authority.create(home / "ca").issue(SERVER, folder := home / "host")
        host = [Path(sys.executable).with_name("passgate"), "cll", "host", folder, "eth0", "--engine=builtin"]
        command = ["unshare", "--net", "sh", "-ec", IN_A_NAMESPACE, "sh", *host]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, umask=0) as process:
            try:
                assert process.stderr.readline().startswith("ready: ")
                paths = list(folder.iterdir())
                sockets = [str(it) for it in paths if stat.S_ISSOCK(it.stat().st_mode)]
                assert len(sockets) == 2
                processes = [Path(f"/proc/{it}") for it in (process.pid, remote.engine_pid(folder))]
                for path in [*paths, *(it / name for it in processes for name in ("mem", "cwd/host.key"))]:
                    with pytest.raises(PermissionError):
                        as_stranger(path.read_bytes)
                for path in sockets:
                    with pytest.raises(PermissionError):
                        as_stranger(lambda: socket(AF_UNIX).connect(path))  # noqa: B023
                shown = "".join(as_stranger((it / "cmdline").read_text) for it in processes)
                assert not any(it.read_text().split()[2][:16] in shown for it in folder.glob("*.key"))
            finally:
                process.terminate()


def test_root_takes_no_orders_from_another_users_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("SUDO_UID", raising=False)
    Authority.create(tmp_path / "ca").issue(SERVER, tmp_path / "host")
    os.chown(tmp_path / "host", NOBODY, NOBODY)
    with pytest.raises(UserError, match="belongs to another user"):
        stop_host(tmp_path / "host", print)
