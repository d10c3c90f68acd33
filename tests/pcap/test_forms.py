"""The same packets and the same routes, in every form, get the same verdicts."""

import bz2
import gzip
import lzma

import pytest
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, IPv6ExtHdrRouting

from passgate.dataplane.engines import find_engine
from passgate.dataplane.pcap.path import CapturePath
from passgate.dataplane.pcap.run import process
from pcap.border import AS_CAPTURED, FRAMES, OURS, OURS6, PEER, PEER6, WITH_STAMPS, between, reasons
from pcap.captures import SECOND, cooked, cooked_v2, interface, loopback, packet, pcap, raw, section
from routefiles.forms import FORMS
from vectors.packets import frame, ip

TAG, OUTER_TAG = bytes.fromhex("81000007"), bytes.fromhex("88a80008")


def tagged(tags):
    return lambda data: data[:12] + tags + data[12:]


def of_link(link_type, convert):
    """What is not IP has no raw or loopback form, and stays something else than IP."""
    return pcap([convert(data) if data[12:14] != b"\x08\x06" else bytes(30) for data in FRAMES], link_type)


def pcapng(order, resolution=6):
    packets = (packet(data, 0, SECOND * 10**resolution, order) for data in FRAMES)
    return section(order) + interface(1, order, resolution) + b"".join(packets)


def mixed_links():
    packets = (packet((bytes, cooked, raw)[n % 3](data), n % 3) for n, data in enumerate(FRAMES))
    return section() + interface(1) + interface(113) + interface(101) + b"".join(packets)


CAPTURES = {
    "pcap": pcap(FRAMES),
    "big-endian": pcap(FRAMES, order=">"),
    "nanoseconds": pcap(FRAMES, nanoseconds=True),
    "pcapng": pcapng("<"),
    "pcapng, big-endian, nanoseconds": pcapng(">", 9),
    "pcapng, mixed links": mixed_links(),
    "gzip": gzip.compress(pcapng("<")),
    "bzip2": bz2.compress(pcap(FRAMES)),
    "xz": lzma.compress(pcap(FRAMES), preset=0),
    "VLAN": of_link(1, tagged(TAG)),
    "QinQ": of_link(1, tagged(OUTER_TAG + TAG)),
    "two customer tags": of_link(1, tagged(TAG + TAG)),
    "cooked": of_link(113, cooked),
    "cooked, VLAN": of_link(113, lambda data: cooked(tagged(TAG)(data))),
    "cooked v2": of_link(276, cooked_v2),
    "raw": of_link(101, raw),
    "BSD loopback": of_link(0, loopback("little", 30)),
    "OpenBSD loopback": of_link(108, loopback("big", 24)),
    "loopback with Linux's family": of_link(0, loopback("little", 10)),
    "padding": of_link(1, lambda data: data + bytes(18)),
    "frame check sequence": of_link(0x24000001, lambda data: data + b"\xde\xad\xbe\xef"),
    "a snap length that cuts only trailers": pcap([data + bytes(200) for data in FRAMES], snap=200),
}


@pytest.mark.parametrize("form", CAPTURES)
def test_captures_in_an_audit(tmp_path, form):
    assert reasons(tmp_path, CAPTURES[form]) == WITH_STAMPS


@pytest.mark.parametrize("form", CAPTURES)
def test_captures_along_a_path(tmp_path, form):
    (tmp_path / "0").write_bytes(CAPTURES[form])
    engine, path = find_engine("builtin"), CapturePath.parse("1,2")
    stamped, verified = (
        process(engine, tmp_path / f"{n}", tmp_path / f"{n + 1}", path, n, 1) for n in (0, 1)
    )
    skipped = {"not_ip": 1, "unroutable": 1, "unverifiable": 1}
    assert stamped.reasons == skipped | {"shim": 15, "tunnel": 2, "checksum_mended": 1}
    assert verified.reasons == skipped | {"destination_ok": 17}
    assert (stamped.wrong_checksums, verified.wrong_checksums) == (2, 1)


@pytest.mark.parametrize("form", FORMS)
def test_routes_in_an_audit(tmp_path, form):
    assert reasons(tmp_path, CAPTURES["pcap"], routes=FORMS[form], as_captured=True) == AS_CAPTURED


def test_extension_headers(tmp_path):
    options, routing = IPv6ExtHdrDestOpt(), IPv6ExtHdrRouting(addresses=[OURS6])
    chains = [options, options / routing / options, options / routing / IPv6ExtHdrFragment(m=1)]
    frames = [frame(ip(6, PEER6, OURS6, options=hop) / chain / UDP()) for chain in chains for hop in (0, 1)]
    assert reasons(tmp_path, pcap(frames)) == ["destination_ok"] * 6
    assert reasons(tmp_path, pcap(frames), as_captured=True) == ["unstamped"] * 6


@pytest.mark.parametrize(("snap", "padded"), [(96, "destination_ok"), (33, "cut_short")])
def test_packets_cut_by_the_snap_length_are_skipped_unless_padded(tmp_path, snap, padded):
    capture = pcap([between(PEER, OURS, size=1500), between(PEER6, OURS6, size=1500)], snap=snap)
    assert reasons(tmp_path, capture) == ["cut_short"] * 2
    assert reasons(tmp_path, capture, pad=True) == [padded] * 2
