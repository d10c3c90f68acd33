"""The guard's page must set a server up so that no query reaches it round the guard."""

import re
import select
import socket
from pathlib import Path

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from lab.helpers import eventually
from passgate.dataplane.bypass import bypasses, require_no_bypass
from passgate.errors import UserError
from support.namespaces import in_new_namespace, shell

pytestmark = pytest.mark.lab

PAGE = Path(__file__).parents[2] / "docs/dns-guard.md"
WIRE_MAC = "02:00:00:00:00:01"
# A query's IP header, the setting that shuts it out, and Linux's count of those that it did.
CASES = {
    4: (IP(src="10.2.0.1", dst="10.2.0.53"), "net/ipv4/conf/eth0/rp_filter", "TcpExtIPReversePathFilter"),
    6: (IPv6(src="fd00:2::1", dst="fd00:2::53"), "net/ipv6/conf/eth0/disable_ipv6", "Ip6InDiscards"),
}


def follow_the_page():
    steps = re.search(r"```\n(sudo ip link add .*?)sudo passgate", PAGE.read_text(), re.DOTALL)[1]
    shell(f"""sysctl -q net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0
        ip link add eth0 address {WIRE_MAC} type veth peer name outside
        sysctl -q net.ipv6.conf.outside.disable_ipv6=1
        ip link set lo up
        ip link set outside up
        {steps.replace("sudo ", "")}
        ip address add 10.2.0.53/24 dev dns0
        ip address add fd00:2::53/64 dev dns0 nodad""")


def check_family(family):
    header, setting, counter = CASES[family]
    follow_the_page()
    # A neighbour that still has the wire's own Ethernet address for the server sends such a frame.
    frame = Ether(src="02:00:00:00:00:02", dst=WIRE_MAC) / header / UDP(sport=4000, dport=53)
    with (
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as outside,
        socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as server,
    ):
        outside.bind(("outside", 0))
        server.bind(("::", 53))

        require_no_bypass("eth0")
        assert list(bypasses([socket.if_nametoindex(it) for it in ("eth0", "pg0")])) == []
        outside.send(bytes(frame / b"shut"))
        eventually(lambda: counter in shell(f"nstat --ignore --noupdate {counter}"))

        shell(f"sysctl -q {setting}=0")
        with pytest.raises(UserError, match=f"run: sysctl {setting}=1$"):
            require_no_bypass("eth0")

        def arrives():
            outside.send(bytes(frame / b"open"))
            return select.select([server], [], [], 0.1)[0]

        eventually(arrives)
        assert server.recv(9) == b"open"


@pytest.mark.parametrize("family", CASES)
def test_only_the_pages_settings_keep_linux_from_the_wire(family):
    in_new_namespace(check_family, family)


def test_a_wire_must_exist_and_have_no_address():
    def check():
        with pytest.raises(UserError, match="there is no interface eth0"):
            require_no_bypass("eth0")
        follow_the_page()
        shell("ip address add 10.3.0.1/24 dev eth0")
        with pytest.raises(UserError, match="eth0 has an address"):
            require_no_bypass("eth0")

    in_new_namespace(check)
