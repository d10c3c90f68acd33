"""Just within each of the parser's limits the pipeline is the model, and just beyond it drops."""

import pytest
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop, PadN

from p4.mirror import assert_mirrors, checkable, play
from passgate.dataplane.p4.program import SIZES
from vectors import world as w
from vectors.corpus import admitting, setups, verifying
from vectors.packets import at_destination, filler, frame, ip, stamped, udp
from vectors.reservations import coded, sender

pytestmark = pytest.mark.upstream

LONGEST_CHAIN = SIZES["EXTENSION_HEADERS"]


def chained(headers):
    packet = ip(6)
    for _ in range(headers):
        packet /= IPv6ExtHdrDestOpt()
    return frame(packet / IPv6ExtHdrFragment(nh=17, m=1) / filler(64))


def hop_by_hop(size, source=w.SOURCE):
    options = [PadN(optdata=bytes(4))] + [PadN(optdata=bytes(6))] * (size // 8 - 1)
    return frame(ip(6, source) / IPv6ExtHdrHopByHop(options=options) / UDP())


def test_vlan_tags(switch):
    data = stamped(udp(4))
    frames = [data[:12] + b"\x81\0\0\7" * (SIZES["VLAN_TAGS"] + more) + data[12:] for more in (0, 1)]
    assert assert_mirrors(switch, setups.IN_TRANSIT, frames) == ["transit_ok", "too_many_tags"]


def test_extension_headers_in_a_tunnel(switch):
    frames = [stamped(chained(LONGEST_CHAIN + more)) for more in (0, 1)]
    assert assert_mirrors(switch, setups.IN_TRANSIT, frames) == ["transit_ok", "long_chain"]


def test_a_long_chain_matters_only_where_fragments_do(switch):
    frames = [chained(LONGEST_CHAIN + more) for more in (0, 1)]
    assert assert_mirrors(switch, verifying.PAPER_FRAGMENTS, frames) == ["fragment", "long_chain"]
    switch.install()
    assert assert_mirrors(switch, setups.AT_DESTINATION, frames) == ["unstamped"] * 2


def test_passport_takes_a_hop_by_hop_header_of_any_length(switch):
    frames = [stamped(hop_by_hop(size)) for size in (56, 64, 72, 1200)] + [hop_by_hop(2048)]
    assert assert_mirrors(switch, setups.IN_TRANSIT, frames) == ["transit_ok"] * 4 + ["unstamped"]


def test_fpac_reads_64_bytes_of_a_hop_by_hop_header(switch):
    terms = admitting.TERMS[6, "aes", "plain"]
    frames = [coded(hop_by_hop(size - 24, sender(terms)), terms, size) for size in (64, 72)]
    assert assert_mirrors(switch, checkable(admitting.ADMIT), frames) == ["fpac_ok", "long_chain"]


@pytest.mark.parametrize("version", w.VERSIONS)
def test_a_full_payload_mac_stops_only_at_its_destination(switch, version):
    source = w.Router(w.SOURCE, full_payload=True)
    assert assert_mirrors(switch, setups.IN_TRANSIT, [stamped(udp(version), source)]) == ["transit_ok"]
    switch.install()
    arrived = at_destination(udp(version), source)
    assert assert_mirrors(switch, setups.AT_DESTINATION, [arrived]) == ["full_payload"]


def test_every_length_of_a_frame(switch):
    wholes = [stamped(chained(1)), stamped(udp(4, options=True))]
    frames = [whole[:length] for whole in wholes for length in range(len(whole) + 1)]
    assert set(assert_mirrors(switch, setups.IN_TRANSIT, frames)) == {"not_ip", "truncated", "transit_ok"}


def test_a_port_without_a_role_drops(switch):
    (result,) = play(switch, [udp(4)])
    assert (result.reason, result.output) == ("no_role", 2)
