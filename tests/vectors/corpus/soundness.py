"""The table that every step begins with, played through every step."""

from scapy.layers.l2 import ARP

from passgate.wire.model.ip import put
from vectors.corpus.setups import CAPTURE, CLASSIFY, FROM_HOST, IN_TRANSIT, REPAIR, STAMP, STRIP
from vectors.packets import ETHERNET, FIXED, QINQ, SENDER, edit, frame, ip, same_as, udp
from vectors.vector import Vector
from vectors.world import SOURCE

UNROUTABLE = {
    4: ("0.1.2.3", "127.255.0.1", "169.254.9.9", "224.0.0.0", "239.1.1.1", "240.0.0.1", "255.255.255.255"),
    6: ("::", "::1", "fe80::1", "febf::1", "ff00::", "ff0e::1"),
}
JUST_ROUTABLE = {
    4: ("1.0.0.0", "126.255.255.255", "128.0.0.0", "169.253.255.255", "169.255.0.0", "223.255.255.255"),
    6: ("::2", "fe7f::1", "fec0::1", "feff::1"),
}
IN_CAPTURES = {"truncated": "cut_short", "bad_header": "unverifiable", "too_many_tags": "unverifiable"}


def flawed(v):
    good = udp(v)
    yield "ARP", frame(ARP(hwsrc=SENDER, psrc="10.1.0.10", pdst="10.1.0.1")), "not_ip"
    yield "a frame that ends inside the Ethernet header", good[:13], "not_ip"
    yield "a frame that ends inside its VLAN tags", udp(v, link=QINQ)[:19], "not_ip"
    yield "an unknown kind of tag", good[:12] + b"\x91\x00\x00\x07" + good[12:], "not_ip"
    nine_tags = good[:12] + b"\x81\x00\x00\x00" * 9 + good[12:]
    yield "nine VLAN tags", nine_tags, "too_many_tags"
    yield "nine VLAN tags and an EtherType", nine_tags[:50], "too_many_tags"
    yield "a frame that ends after nine VLAN tags", nine_tags[:49], "not_ip"
    yield "no IP header", good[:14], "truncated"
    yield "a cut fixed header", good[: 14 + FIXED[v] - 1], "truncated"
    yield "one byte missing", good[:-1], "truncated"
    yield "one byte missing, under VLAN tags", udp(v, link=QINQ)[:-1], "truncated"
    yield "the other family's version", put(good, 14, bytes([good[14] ^ 0x20])), "bad_header"
    if v == 4:
        yield "a header length of 16", udp(4, ihl=4), "bad_header"
        yield "a total length inside the options", udp(4, options=True, len=24), "bad_header"
        yield "the zero length of segmentation offload", udp(4, len=0), "bad_header"
        yield "a wrong checksum", udp(4, chksum=0xBAD), "bad_checksum"
    else:
        yield "a jumbogram's zero length", udp(6, options=True, plen=0), "bad_header"
        yield "a hop-by-hop header past the end", edit(udp(6, options=True), "ip", 41, to=7), "bad_header"
        yield "one byte of a hop-by-hop header", udp(6, options=True, plen=1), "bad_header"
    for destination in UNROUTABLE[v]:
        yield f"to {destination}", udp(v, SOURCE, destination), "unroutable"


def vectors(v):
    for name, data, reason in flawed(v):
        skipped, unchanged = reason in ("not_ip", "unroutable"), same_as(data)
        yield Vector(name, FROM_HOST, data, reason, 0 if skipped else 1, unchanged)
        yield Vector(name, STAMP, data, reason, 0 if skipped else 2, unchanged)
        yield Vector(name, IN_TRANSIT, data, reason, 1 if skipped else 2, unchanged)
        yield Vector(name, STRIP, data, "untouched", 1, unchanged)
        yield Vector(name, CLASSIFY, data, "untouched", 1, unchanged)
        yield Vector(name, REPAIR, data, "untouched", 0, unchanged)
        if reason == "bad_checksum":
            yield Vector(f"{name} is mended", CAPTURE, data, "sound", 0, same_as(udp(4)))
        else:
            yield Vector(name, CAPTURE, data, IN_CAPTURES.get(reason, reason), 1, unchanged)

    for source in UNROUTABLE[v]:
        data = udp(v, source)
        yield Vector(f"from {source}", IN_TRANSIT, data, "unroutable", 1)
        yield Vector(
            f"from {source}", FROM_HOST, data, *(("foreign_source", 1) if v == 4 else ("unroutable", 0))
        )
    for destination in JUST_ROUTABLE[v]:
        yield Vector(f"to {destination}", FROM_HOST, udp(v, SOURCE, destination), "source_ok", 0)
    empty = frame(ip(v), ETHERNET)
    yield Vector("a header and nothing else", FROM_HOST, empty, "source_ok", 0)
    yield Vector("a sound packet", CAPTURE, udp(v), "sound", 0, same_as(udp(v)))
    if v == 4:
        data = udp(4, SOURCE, "224.0.0.5", chksum=0xBAD)
        yield Vector("a skipped packet is not mended", CAPTURE, data, "unroutable", 1, same_as(data))
        yield Vector("DHCP", FROM_HOST, udp(4, "0.0.0.0", "255.255.255.255"), "unroutable", 0)
