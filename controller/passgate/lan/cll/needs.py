"""The programs that a host and a LAN lab run, and how to run one."""

import os
import shlex
import shutil
import subprocess

from passgate.errors import UserError

# Each with the Debian package that has it.
PACKAGES = {
    "ip": "iproute2",
    "ethtool": "ethtool",
    "nft": "nftables",
    "setpriv": "util-linux",
    "unshare": "util-linux",
    "dnsmasq": "dnsmasq-base",
    "udhcpc": "udhcpc",
    "iperf3": "iperf3",
}


def find(name: str) -> str | None:
    # Debian keeps the sbin directories off an ordinary user's PATH.
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")


def require(*names: str) -> None:
    for name in names:
        if not find(name):
            raise UserError(f"{name} is missing; run: apt-get install {PACKAGES[name]}")


def run(name: str, *words: object, script: str = "") -> str:
    """The output of a command that must succeed."""
    require(name)
    arguments = list(map(str, words))
    done = subprocess.run(
        [find(name) or name, *arguments],
        input=script,
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {"LC_ALL": "C"},
        start_new_session=True,  # Ctrl-C must not leave a change half made
    )
    if done.returncode:
        cause = (done.stderr.strip() or "it said nothing").splitlines()[0]
        hint = "; a CLL host needs root" if "Operation not permitted" in done.stderr else ""
        raise UserError(f"`{shlex.join([name, *arguments])}` failed: {cause}{hint}")
    return done.stdout
