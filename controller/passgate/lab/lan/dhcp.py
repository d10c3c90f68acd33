"""Command lines for stock dnsmasq and udhcpc, which read and write nothing outside the lab."""

from pathlib import Path

from passgate.lab.lan.spec import SUBNET

# The shortest that dnsmasq gives.
LEASE_SECONDS = 120

# In place of the default script, which would rewrite the machine's /etc/resolv.conf.
_SCRIPT = """#!/bin/sh
case $1 in
deconfig) ip -4 address flush dev "$interface" ;;
bound | renew)
    ip address replace "$ip/$mask" broadcast + dev "$interface"
    if [ -n "$router" ]; then ip route replace default via "${router%% *}" dev "$interface"; fi
    echo "$1 $ip $serverid $router" >> "${0%/*}/udhcpc.events" ;;
esac
"""


def server_command(folder: Path, device: str, pool: list[str], router: str | None) -> list[str]:
    return [
        *("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--log-facility=-"),
        *("--port=0", "--no-resolv", "--no-hosts", "--bind-interfaces", f"--interface={device}"),
        *("--no-ping", "--dhcp-authoritative", f"--dhcp-leasefile={leases_file(folder)}"),
        f"--dhcp-range={pool[0]},{pool[-1]},{SUBNET.netmask},{LEASE_SECONDS}",
        f"--dhcp-option=option:router{f',{router}' if router else ''}",
    ]


def client_command(folder: Path, device: str) -> list[str]:
    script = folder / "udhcpc.script"
    script.write_text(_SCRIPT)
    script.chmod(0o700)
    events_file(folder).write_text("")
    return ["udhcpc", "-f", "-i", device, "-s", str(script), "-T", "1", "-A", "1"]


def leases_file(folder: Path) -> Path:
    return folder / "dnsmasq.leases"


def events_file(folder: Path) -> Path:
    return folder / "udhcpc.events"
