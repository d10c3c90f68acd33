"""A capture from a border link of AS 64501, to go with routefiles.forms.TABLE, and a way to judge it."""

from ipaddress import ip_address

from scapy.layers.l2 import ARP

from passgate.dataplane.engines import find_engine
from passgate.dataplane.pcap.deployment import Assumptions, Deployment
from passgate.dataplane.pcap.explain import explain
from passgate.dataplane.pcap.judge import judging
from passgate.routefiles.load import load_routes
from routefiles.forms import PLAIN, WIDE
from vectors.packets import SENDER, fragment, frame, udp

US, UPGRADED = 64501, frozenset({64502, 64504, WIDE})
OURS, PEER, FAR, LEGACY = "10.1.0.1", "10.1.128.1", "10.3.0.1", "10.6.0.1"
SHARED, IN_SET, UNROUTED = "10.4.0.1", "10.5.0.1", "10.2.0.1"
OURS6, PEER6 = "2001:db8:1::1", "2001:db8:2::1"


def between(source, destination, **fields):
    return udp(ip_address(source).version, source, destination, **fields)


# Each frame, its origin, and its reason by docs/passport.md: with assumed stamps, and as captured.
BORDER = [
    (between(PEER, OURS), 64502, "destination_ok", "unstamped"),
    (between(OURS, PEER), US, "shim", "shim"),
    (between(PEER6, OURS6, options=True), 64502, "destination_ok", "unstamped"),
    (between(LEGACY, OURS), 64506, "legacy_source", "legacy_source"),
    (between(FAR, OURS, options=True, chksum=1), WIDE, "destination_ok", "unstamped"),
    (fragment(4, FAR, OURS), WIDE, "destination_ok", "unstamped"),
    (between(PEER, "224.0.0.5", chksum=1), None, "unroutable", "unroutable"),
    (between(PEER, FAR), 64502, "transit_ok", "unstamped"),
    (between(PEER, SHARED), 64502, "transit_ok", "unstamped"),
    (between(PEER, LEGACY), 64502, "destination_ok", "unstamped_to_legacy"),
    (between(PEER, IN_SET), 64502, "destination_ok", "unstamped_to_legacy"),
    (between(PEER6, "2001:db8:9::1"), 64502, "destination_ok", "unstamped_to_legacy"),
    (between(SHARED, OURS), None, "shared_origin", "shared_origin"),
    (between(IN_SET, OURS), None, "shared_origin", "shared_origin"),
    (between(UNROUTED, OURS), None, "no_origin", "no_origin"),
    (between("10.1.0.2", OURS), US, "own_source", "own_source"),
    (fragment(6, OURS6, PEER6), US, "tunnel", "tunnel"),
    (between(OURS, LEGACY), US, "no_verifier", "no_verifier"),
    (between(PEER, OURS, len=0), None, "unverifiable", "unverifiable"),
    (frame(ARP(hwsrc=SENDER, psrc=OURS, pdst=PEER)), None, "not_ip", "not_ip"),
]
FRAMES, ORIGINS, WITH_STAMPS, AS_CAPTURED = map(list, zip(*BORDER, strict=True))


def scenario(directory, routes=None, **assumptions):
    (directory / "routes").write_bytes(routes or PLAIN.encode())
    given = Assumptions(**{"asn": US, "upgraded": UPGRADED} | assumptions)
    return Deployment(load_routes(directory / "routes"), given)


def explained(directory, capture, chosen, engine=None):
    """The report, and the details of each packet."""
    (directory / "capture").write_bytes(capture)
    with judging(engine or find_engine("builtin"), directory / "capture", chosen) as judgement:
        return judgement.report, list(explain(judgement.packets, chosen, frozenset()))


def reasons(directory, capture, engine=None, **options):
    return [
        each["reason"] for each in explained(directory, capture, scenario(directory, **options), engine)[1]
    ]
