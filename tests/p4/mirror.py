"""Sets the pipeline up as a vector's Click element, and holds its results against the model's."""

from collections import Counter
from dataclasses import replace
from ipaddress import ip_address, ip_interface, ip_network

from passgate.dataplane.p4 import entries, fpac
from passgate.dataplane.p4.client import Trial
from passgate.dataplane.p4.meter import SwitchMeter
from passgate.dataplane.p4.program import P4INFO, SIZES
from passgate.dataplane.p4.settings import Port, Replay, Router
from passgate.wire.keys import Key
from passgate.wire.model.frame import parse_frame
from passgate.wire.model.stamped import Stamped
from passgate.wire.reservation import Reservation, longest_burst
from passgate.wire.shim import FULL_PAYLOAD
from vectors.reservations import Table
from vectors.runner import peer_counts
from vectors.vector import Setup, timestamps

PORT = 3
SECRET = Key((1).to_bytes(8) + bytes(8))  # ReplayFilter's SEED 1
# Where each element's reason is in a result.
_STEPS = {
    "PassportVerify": "reason",
    "PassportStrip": "strip_reason",
    "PassportClassify": "strip_reason",
    "LinkControl": "entry_reason",
    "CaptureCheck": "entry_reason",
    "FpacClassify": "reason",
}


def is_mirrored(setup):
    return setup.element in _STEPS and setup.arguments.get("DIRECTION") != "out"


def checkable(setup):
    """Without the reservations that the pipeline refuses to be given."""
    if not isinstance(setup.router, Table):
        return setup
    kept = tuple(terms for terms in setup.router.reservations if fpac.can_check(record(terms)))
    return Setup(setup.name, setup.element, replace(setup.router, reservations=kept))


def record(terms):
    burst = terms.burst or min(max(terms.rate // 80, 3000), longest_burst(terms.rate))
    secrets = (terms.secrets.get(0), terms.secrets.get(1))
    scheme = (terms.profile, terms.attached, terms.senders)
    return Reservation(terms.source, terms.number, terms.to, terms.rate, burst, *scheme, secrets)


def replay_of(router, **changes):
    given = router.replay
    names = ("jitter", "delay", "window", "filters", "rotation", "sources")
    settings = {name: getattr(given, name) for name in names} | {"blocks": given.arguments()["BLOCKS"]}
    return Replay(SECRET, router.interval, **settings | changes)


def port_of(setup):
    given = setup.arguments.get
    # With no local address, this role changes nothing.
    harmless = Port(PORT, "strip", 0, strips="local")
    match setup.element:
        case "PassportVerify":
            port = setup.model().keywords["port"]
            return Port(PORT, "verify", 0, **vars(port))
        case "PassportStrip":
            return Port(PORT, "strip", 0, strips="local" if given("LOCAL_ONLY") else "all")
        case "LinkControl":
            addresses = tuple(map(ip_interface, given("ADDRESSES", ())))
            return replace(harmless, exempts_control=True, addresses=addresses, gtsm=given("GTSM", False))
        case "CaptureCheck":
            return replace(harmless, capture=True)
        case "FpacClassify":
            return Port(PORT, "fpac", 0)
    return harmless


def entries_of(setup, **port_changes):
    given, ports = setup.router, [replace(port_of(setup), **port_changes)]
    if given is None:
        return entries.router_entries(Router(1), ports)
    if isinstance(given, Table):
        reserved = [record(terms) for terms in given.reservations]
        router = Router(1, protocol=given.protocol)
        return entries.router_entries(router, ports) + fpac.reservation_entries(
            reserved, fpac.place(reserved)
        )
    links = tuple(ip_network(link, strict=False) for link in given.links)
    local = () if setup.element == "PassportClassify" else tuple(map(ip_address, given.local))
    settings = (given.customers, given.protocol, given.dscp, given.fragments, given.source_as)
    return [
        *entries.router_entries(Router(given.asn, links, local, *settings), ports),
        *(each for route in given.routes() for each in entries.route_entries(route, given.asn)),
        *(each for peer in given.peers() for each in entries.peer_entries(peer)),
        entries.mode_entry(given.asn, given.mode),
        *([entries.lease_entry(given.asn, renewed_at=1, duration=0)] if given.lapsed else []),
        *([entries.replay_entry(replay_of(given))] if given.replay else []),
    ]


def play(switch, frames, times=None):
    pairs = zip(timestamps(frames, times), frames, strict=True)
    return list(switch.play(Trial(PORT, time, frame) for time, frame in pairs))


def reasons(switch, frames, times=None):
    return [result.reason for result in play(switch, frames, times)]


def assert_mirrors(switch, setup, frames, times=None, labels=None):
    """Returns the reasons. A frame that is left out must be dropped, and must be what its reason says."""
    switch.put(entries_of(setup))
    times, model = timestamps(frames, times), setup.state()
    results, seen, tally = play(switch, frames, times), [], Counter()
    for n, (frame, time, result) in enumerate(zip(frames, times, results, strict=True)):
        context = f"{labels[n] if labels else n}\ninput {frame.hex()}\nbmv2  {result.frame.hex()}"
        if result.reason in LEFT_OUT:
            assert LEFT_OUT[result.reason](frame, setup), f"wrongly {result.reason}: {context}"
            assert (result.output, result.frame) == (2, frame), context
            seen.append(result.reason)
            tally["dropped", result.reason] += 1
            continue
        (outcome,) = setup.outcomes([frame], [time], model)
        ((output, expected),) = outcome.emitted
        reason = getattr(result, _STEPS[setup.element])
        if setup.element == "CaptureCheck" and reason == "checksum_mended" and expected != frame:
            reason = "sound"
        assert (reason, result.frame) == (outcome.reason, expected), f"{context}\nmodel {expected.hex()}"
        if _STEPS[setup.element] != "entry_reason":
            assert result.output == output, context
        seen.append(reason)
        tally[outcome.verdict, reason] += 1
    if setup.element == "PassportVerify":
        assert meter_of(switch).step(PORT).tally == tally
        assert meter_of(switch).peer_counts() == peer_counts(model)
    return seen


def meter_of(switch):
    return SwitchMeter(switch.socket, P4INFO)


def _packets(frame, setup):
    """The outer packet, and any inner one."""
    packet = parse_frame(frame).packet
    stamped = Stamped.parse(packet, setup.router.protocol)
    return [packet, stamped.inner] if stamped and stamped.inner else [packet]


def _has_full_payload_mac_for_us(frame, setup):
    packet = parse_frame(frame).packet
    stamped = Stamped.parse(packet, setup.router.protocol)
    return stamped.shim.flags & FULL_PAYLOAD and setup.state().origin(packet.destination) == setup.router.asn


def _has_long_chain(frame, setup):
    packets = _packets(frame, setup)
    if setup.element == "FpacClassify":
        return any(len(packet.header) > 40 + 64 for packet in packets)
    protocol, rest = packets[-1].protocol, packets[-1].payload
    for _ in range(SIZES["EXTENSION_HEADERS"] + 1):
        if protocol not in (43, 60):
            return False
        protocol, rest = rest[0], rest[8 + 8 * rest[1] :]
    return True


LEFT_OUT = {
    "full_payload": _has_full_payload_mac_for_us,
    "long_chain": _has_long_chain,
}
