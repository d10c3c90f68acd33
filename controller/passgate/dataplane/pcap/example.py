"""A small capture to try the commands on. Its addresses are those set aside for documentation."""

from pathlib import Path

from scapy.layers.dns import DNS, DNSQR
from scapy.layers.inet import ICMP, IP, TCP, UDP, fragment
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6, IPv6ExtHdrFragment, fragment6
from scapy.layers.l2 import ARP, Dot1Q, Ether

from passgate.dataplane.pcap.links import ETHERNET
from passgate.dataplane.pcap.reader import NANOSECONDS, Record
from passgate.dataplane.pcap.writer import write_pcap, writing

_START = 1_700_000_000 * NANOSECONDS
_GAP = NANOSECONDS // 100


def write_example(output: Path) -> int:
    """Returns the number of packets."""
    records = [Record(_START + n * _GAP, ETHERNET, frame) for n, frame in enumerate(_frames())]
    with writing(output) as stream:
        write_pcap(stream, ETHERNET, records)
    return len(records)


def _frames() -> list[bytes]:
    link = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    ipv4 = IP(src="192.0.2.10", dst="198.51.100.20")
    ipv6 = IPv6(src="2001:db8:1::10", dst="2001:db8:2::20")
    query = UDP(sport=40000, dport=53) / DNS(qd=DNSQR(qname="example.org"))
    large = UDP(sport=40001, dport=9) / bytes(2000)
    packets = [
        ARP(hwsrc=link.src, psrc="192.0.2.10", pdst="192.0.2.1"),
        IP(src="192.0.2.10", dst="224.0.0.251") / UDP(sport=5353, dport=5353) / DNS(),
        ipv4 / ICMP(),
        ipv6 / ICMPv6EchoRequest(),
        Dot1Q(vlan=10) / ipv4 / query,
        ipv6 / query,
        *fragment(ipv4 / large, 1400),  # type: ignore[no-untyped-call]
        *fragment6(ipv6 / IPv6ExtHdrFragment(id=1) / large, 1400),  # type: ignore[no-untyped-call]
    ]
    for header in (ipv4, ipv6):
        packets.append(header / TCP(sport=40002, flags="S", options=[("MSS", 1460)]))
        packets.append(header / TCP(sport=40002, flags="PA", seq=1, ack=1) / b"GET / HTTP/1.0\r\n\r\n")
    return [bytes(link / packet) for packet in packets]
