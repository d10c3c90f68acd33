"""The source check, and the link's own traffic."""

from scapy.layers.inet import UDP
from scapy.layers.l2 import ARP

from passgate.wire.layers import Passport
from vectors import world as w
from vectors.corpus.setups import FROM_HOST
from vectors.packets import QINQ, SENDER, fragment, frame, ip, shimmed, udp
from vectors.vector import Setup, Vector

OURS = (f"{w.address(w.SOURCE, 4, 1, 200)}/24", f"{w.address(w.SOURCE, 6, 1, 200)}/64")
INWARD = Setup("link-in", "LinkControl", DIRECTION="in", ADDRESSES=OURS)
OUTWARD = Setup("link-out", "LinkControl", DIRECTION="out", ADDRESSES=OURS)
GTSM = Setup("link-gtsm", "LinkControl", DIRECTION="in", ADDRESSES=OURS, GTSM=True)
NO_ADDRESSES = Setup("link-unnumbered", "LinkControl", DIRECTION="in")
ANY_SOURCE = Setup("source-check-capture", "PassportSourceCheck", w.Router(w.SOURCE, source_as=w.SOURCE))


def vectors(v):
    yield from source_check(v)
    yield from link_control(v)


def source_check(v):
    for name, data, reason, output in (
        ("our source", udp(v), "source_ok", 0),
        ("our source under VLAN tags", udp(v, link=QINQ), "source_ok", 0),
        ("our anycast source", udp(v, w.OWN_ANYCAST), "source_ok", 0),
        ("a source whose path ends in our AS", udp(v, w.LOOPED), "source_ok", 0),
        ("our fragment", fragment(v), "source_ok", 0),
        ("another AS's source", udp(v, w.TRANSIT), "foreign_source", 1),
        ("a spoofed fragment", fragment(v, w.TRANSIT, offset=8), "foreign_source", 1),
        ("a source with only a default route", udp(v, w.UNROUTED), "foreign_source", 1),
        ("a host's own shim", shimmed(v), "host_shim", 1),
        ("a host's finished shim", shimmed(v, index=255), "host_shim", 1),
        ("a shim and a foreign source", shimmed(v, w.TRANSIT), "host_shim", 1),
        ("a shim behind options", frame(ip(v, options=True) / Passport() / UDP()), "host_shim", 1),
    ):
        yield Vector(name, FROM_HOST, data, reason, output)
    yield Vector("SOURCE_AS makes any source ours", ANY_SOURCE, udp(v, w.TRANSIT), "source_ok", 0)


def link_control(v):
    us, them, third = (w.address(w.SOURCE, v, host, 200) for host in (1, 2, 3))
    link_scope = {4: ("224.0.0.5", "255.255.255.255"), 6: ("ff02::1:ff00:1", "fe80::1")}[v]
    wider = {4: "224.0.1.1", 6: "ff05::2"}[v]
    local, from_local = {4: ("169.254.0.2", "data"), 6: ("febf::2", "control")}[v]
    arp = frame(ARP(hwsrc=SENDER, psrc="10.1.200.2", pdst="10.1.200.1"))
    for name, setup, data, reason in (
        ("ARP", INWARD, arp, "control"),
        ("to the link's multicast", INWARD, udp(v, them, link_scope[0]), "control"),
        (f"to {link_scope[1]}", NO_ADDRESSES, udp(v, them, link_scope[1]), "control"),
        ("to wider multicast", INWARD, udp(v, them, wider), "data"),
        ("from the neighbour to us", INWARD, udp(v, them, us), "control"),
        ("the same under VLAN tags", INWARD, udp(v, them, us, link=QINQ), "control"),
        ("the same without ADDRESSES", NO_ADDRESSES, udp(v, them, us), "data"),
        ("the same, cut short", INWARD, udp(v, them, us)[:-1], "data"),
        ("from afar to us", INWARD, udp(v, w.TRANSIT, us), "data"),
        ("from the neighbour to another address on the link", INWARD, udp(v, them, third), "data"),
        ("from the neighbour to our host", INWARD, udp(v, them, w.SOURCE), "data"),
        ("from us to us", INWARD, udp(v, us, us), "data"),
        ("from us, inward", INWARD, udp(v, us, them), "data"),
        ("from us to the neighbour", OUTWARD, udp(v, us, them), "control"),
        ("from us to afar", OUTWARD, udp(v, us, w.TRANSIT), "data"),
        ("to us, outward", OUTWARD, udp(v, them, us), "data"),
        ("TTL 255", GTSM, udp(v, them, us, ttl=255), "control"),
        ("TTL 254", GTSM, udp(v, them, us, ttl=254), "data"),
        ("multicast with TTL 1", GTSM, udp(v, them, link_scope[0], ttl=1), "control"),
        ("from a link-local address", GTSM, udp(v, local, us, ttl=255), from_local),
        ("the same, outward", OUTWARD, udp(v, local, them, ttl=255), from_local),
        ("the same from afar", INWARD, udp(v, local, us, ttl=254), "data"),
    ):
        yield Vector(name, setup, data, reason, int(reason == "control"))
