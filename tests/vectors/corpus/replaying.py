"""Sequence numbers and replay suppression. T is 10 ms, Δ 1 ms and M 11, unless a set-up says otherwise."""

from dataclasses import replace
from itertools import count

from scapy.layers.inet import TCP

from passgate.wire.layers import Passport
from vectors import world as w
from vectors.corpus.repairing import syn
from vectors.corpus.setups import AT_DESTINATION, IN_TRANSIT
from vectors.packets import SENDER, edit, fragment, same_as, stamped, tos, udp, verified
from vectors.vector import Setup, Vector
from vectors.world import DESTINATION, LAST, LEGACY, MS, SOURCE, START, STUB, TRANSIT, US, Replay, Router

T, HOUR = 10 * MS, 3_600_000 * MS
LIFETIME = 132 * MS  # (M + 1) * (T + Δ)
HALF = 1 << 31


def filtering(name, asn, neighbor, **settings):
    return Setup(
        f"replay-{name}", "PassportVerify", Router(asn, replay=Replay(**settings)), NEIGHBOR=neighbor
    )


NUMBERING = Setup("stamp-numbered", "PassportStamp", Router(SOURCE, sequence=True))
SLOW = Setup("stamp-numbered-slowly", "PassportStamp", Router(SOURCE, sequence=True, interval=250 * MS))
CLAMP = Setup("repair-numbered", "PassportRepair", Router(SOURCE, sequence=True), MTU=1500)
TRANSIT_FILTER = filtering("transit", TRANSIT, LEGACY)
DESTINATION_FILTER = filtering("destination", DESTINATION, LAST)
FOUR_FILTERS = filtering("four-filters", TRANSIT, LEGACY, filters=4, rotation=45 * MS)
NARROW = filtering("narrow", TRANSIT, LEGACY, jitter=15 * MS, window=2, delay=5 * MS)
FULL_IN_TRANSIT = filtering("full-transit", TRANSIT, LEGACY, sources=2)
FULL_AT_DESTINATION = filtering("full-destination", DESTINATION, LAST, sources=2)
TUNNEL_END = Setup(
    "replay-tunnel-end", "PassportVerify", Router(LAST, customers=(STUB,), replay=Replay()), NEIGHBOR=TRANSIT
)
NO_CUSTOMERS = filtering("tunnel-policy", LAST, TRANSIT)
TWO_NEIGHBORS = Setup(
    "replay-two-neighbours",
    "PassportVerify",
    TRANSIT_FILTER.router,
    NEIGHBOR=LEGACY,
    EXCHANGE=(f"{SENDER}=1",),
)

_OUTPUTS = {"transit_ok": 0, "destination_ok": 0, "replay_stale": 2, "replay_duplicate": 2}
_OUTPUTS |= {"bad_destination_mac": 2, "tunnel_policy": 2}


class Story:
    """What one stamper sends to one verifier. Each story has its own stamper id, and its own hours."""

    def __init__(self, v, setup, index):
        self.v, self.setup = v, setup
        self.stamper = index + (32 if v == 6 else 0)
        self.now = START + self.stamper * 3 * HOUR
        self.ok = "transit_ok" if setup.router.asn == TRANSIT else "destination_ok"
        self._nonces = count()

    def packet(self, ahead=0, data=None, asn=SOURCE, **settings):
        """A new packet, whose number is `ahead` of the source's clock."""
        settings = {"stamper": self.stamper, "nonce": next(self._nonces), **settings}
        return stamped(data or udp(self.v, asn), Router(asn, sequence=True, **settings), self.now + ahead * T)

    def gives(self, reason, description, data, holds=None):
        output = _OUTPUTS.get(reason, 1)
        holds = same_as(data) if output == 2 else holds
        return Vector(description, self.setup, data, reason, output, holds, self.now)

    def passes(self, description, data):
        return self.gives(self.ok, description, data)


def vectors(v):
    yield from numbering(v)
    for setup in (TRANSIT_FILTER, DESTINATION_FILTER):
        for index, tell in enumerate((copies, forgeries, edges, phases, idling, wrapping, parities)):
            yield from tell(Story(v, setup, index))
    yield from stampers(Story(v, TRANSIT_FILTER, 10), Story(v, TRANSIT_FILTER, 11))
    yield from demoted_in_transit(Story(v, TRANSIT_FILTER, 12))
    for index, tell in enumerate((demoted_at_the_destination, sources, overtaking), 10):
        yield from tell(Story(v, DESTINATION_FILTER, index))
    yield from phases(Story(v, FOUR_FILTERS, 0))
    yield from narrow(Story(v, NARROW, 0))
    yield from two_visits(Story(v, TWO_NEIGHBORS, 0))
    yield from tunnels(Story(v, TUNNEL_END, 0), Story(v, NO_CUSTOMERS, 0))
    for setup in (FULL_IN_TRANSIT, FULL_AT_DESTINATION):
        yield from full_table(Story(v, setup, 0))
    for setup in (IN_TRANSIT, AT_DESTINATION):
        story = Story(v, setup, 0)
        yield from [story.passes("without the filter, every copy passes", story.packet())] * 3


def numbering(v):
    start = START + v * HOUR

    def numbered(time, interval=T):
        return lambda p: p[Passport].flags.S and p[Passport].seq == time // interval % (1 << 32)

    def step(description, time, shown, data=None, reason="shim"):
        return Vector(description, NUMBERING, data or udp(v), reason, 0, numbered(shown), time)

    yield step("the number is the time over T, modulo 2^32", start, start)
    yield step("the end of an interval", start + T - US, start)
    yield step("the next interval", start + T, start + T)
    yield step("the number never runs backwards", start - HOUR, start + T)
    yield Vector("a packet that is not stamped", NUMBERING, udp(v, LEGACY), "not_ours", 0, time=start + HOUR)
    yield step("does not move the clock", start + 2 * T, start + 2 * T)
    yield step("a tunnel has a number", start + 3 * T, start + 3 * T, udp(v, SOURCE, STUB), "tunnel")
    yield step("the largest packet with a number", start, start + 3 * T, udp(v, size=1472))
    yield Vector(
        "the number counts against the MTU", NUMBERING, udp(v, size=1473), "too_big", [1, 2], time=start
    )
    yield Vector(
        "every piece has a number",
        NUMBERING,
        fragment(v, data=1448),
        "split",
        [0, 0],
        lambda *pieces: all(map(numbered(start + 4 * T), pieces)),
        start + 4 * T,
    )
    yield Vector("another interval", SLOW, udp(v), "shim", 0, numbered(start, 250 * MS), start)
    mss = {4: 1432, 6: 1412}[v]
    yield Vector(
        "the MSS leaves room for the number",
        CLAMP,
        syn(v, 1460),
        "mss_clamped",
        0,
        lambda p: p[TCP].options == [("MSS", mss)],
    )


def copies(s):
    for mode, data in (("shim", udp(s.v, options=True)), ("tunnel", fragment(s.v))):
        first = s.packet(data=data)
        yield s.passes(f"{mode}: an original", first)
        yield s.passes(f"{mode}: the same bytes, stamped again", s.packet(data=data))
        changed = {
            "nothing": first,
            "the TTL": edit(first, "ip", {4: 8, 6: 7}[s.v]),
            "the traffic class": edit(first, "ip", 1, xor=0x10),
            "an unchecked slot": edit(first, "shim", 27),
            "the last byte": first[:-1] + b"\xff",
            "the trailer": first + b"trailer",
            "the link header": bytes(12) + b"\x81\x00\x00\x07" + first[12:],
        }
        for name, copy in changed.items():
            yield s.gives("replay_duplicate", f"{mode}: a copy with {name} changed", copy)
    yield s.passes("a nonce that was seen, under the next number", s.packet(1, nonce=0))
    yield from [s.passes("a packet without flag S is not checked", stamped(udp(s.v)))] * 2


def forgeries(s):
    refused = "bad_transit_mac" if s.ok == "transit_ok" else "bad_destination_mac"
    first = s.packet()
    yield s.gives(refused, "a forgery with an honest packet's number and nonce", edit(first, "rest", 0))
    yield s.passes("does not suppress it", first)
    yield s.gives(refused, "a forgery that is far ahead", edit(s.packet(1000), "rest", 0))
    yield s.passes("does not move the window", s.packet())
    yield replace(s.gives(refused, "a forgery an hour later", edit(first, "rest", 0)), time=s.now + HOUR)
    yield s.passes("does not move the clock", s.packet())


def edges(s):
    yield s.passes("the first packet sets the window", s.packet())
    yield s.passes("M behind", s.packet(-11))
    yield s.gives("replay_stale", "M + 1 behind", s.packet(-12))
    yield s.passes("a packet that is ahead moves the window", s.packet(500))
    yield s.passes("M behind that", s.packet(489))
    yield s.gives("replay_stale", "M + 1 behind that", s.packet(488))
    late = s.packet(488)
    s.now -= HOUR
    yield s.gives("replay_stale", "an earlier timestamp does not turn the window back", late)


def phases(s):
    """The source falls idle after each packet, which is written at another point of a filter's turn."""
    for phase in range(0, 150, 7):
        s.now += 900 * MS - s.now % (450 * MS) + phase * MS
        first = s.packet()
        yield s.passes(f"an original, {phase} ms into a turn", first)
        sent = s.now
        for age in (44 * MS, 89 * MS, LIFETIME - US, LIFETIME, 301 * MS):
            s.now = sent + age
            reason = "replay_duplicate" if age < LIFETIME else "replay_stale"
            yield s.gives(reason, f"its copy after {age // US} us", first)


def idling(s):
    yield s.passes("the last packet before an idle hour", s.packet())
    s.now += HOUR
    # The source has counted 360,000 intervals, and the window 327,272.
    yield s.gives("replay_stale", "an idle window has not expired", s.packet(-32740))
    yield s.passes("an unseen packet can be 327 s late", s.packet(-32739))
    yield s.passes("a fresh packet", s.packet())
    yield s.gives("replay_stale", "ends that", s.packet(-32000))


def wrapping(s):
    last = -(s.now // T) - 1 + (1 << 40)  # the number 2^32 - 1
    before = s.packet(last)
    yield s.passes("the last number", before)
    yield s.passes("zero follows it", s.packet(last + 1))
    yield s.gives("replay_duplicate", "a copy from before the wrap", before)
    yield s.passes("M behind, across the wrap", s.packet(last - 10))
    yield s.gives("replay_stale", "M + 1 behind, across the wrap", s.packet(last - 11))
    yield s.gives("replay_stale", "2^31 ahead is behind", s.packet(last + 1 + HALF))
    yield s.passes("2^31 - 1 ahead is ahead", s.packet(last + HALF))


def parities(s):
    for lag, (its, ours) in enumerate(((0, 0), (0, 1), (1, 0), (1, 1))):
        first = s.packet(-100 * lag, parity=its, peer_parity=ours)
        yield s.passes(f"parities {its} and {ours} have their own window", first)
        yield s.gives("replay_duplicate", "and its copy is seen", first)


def stampers(s, other):
    other.now = s.now
    yield s.passes("one border router", s.packet())
    yield other.passes("another, with the same number and counter", other.packet())
    yield s.passes("the first one's clock jumps", s.packet(1000))
    yield other.passes("and the other keeps its window", other.packet())


def sources(s):
    yield s.passes("one AS", s.packet(nonce=5))
    yield s.passes("another, with the same number and nonce", s.packet(asn=TRANSIT, nonce=5))
    yield s.passes("the first one's clock jumps", s.packet(1000))
    yield s.passes("and the other keeps its window", s.packet(asn=TRANSIT))


def demoted(data):
    return edit(data, "shim", 0, xor=0x20)


def demoted_in_transit(s):
    first = s.packet()
    yield from [s.gives("demoted_upstream", "a demoted packet is not checked in transit", demoted(first))] * 2
    yield s.passes("and does not suppress its original", first)


def demoted_at_the_destination(s):
    first, second = s.packet(), s.packet()
    yield s.gives("demoted_delivered", "a demoted copy overtakes", demoted(first))
    yield s.gives("replay_duplicate", "a second demoted copy", demoted(first))
    yield s.passes("the original is not displaced", first)
    yield s.gives("replay_duplicate", "a copy of the original", first)
    yield s.passes("an original comes first", second)
    yield s.gives("replay_duplicate", "and suppresses a demoted copy", demoted(second))
    yield s.gives("replay_stale", "a demoted packet below the window", demoted(s.packet(-12)))


def overtaking(s):
    first, full = s.packet(), s.packet(full_payload=True)
    yield s.passes("without flag F, a copy with another last byte overtakes", first[:-1] + b"\xff")
    yield s.gives("replay_duplicate", "and suppresses its original", first)
    yield s.gives("bad_destination_mac", "with flag F it is refused", full[:-1] + b"\xff")
    yield s.passes("and the original passes", full)


def narrow(s):
    first = s.packet()
    yield s.passes("an original, with M 2 and Δ 5 ms", first)
    yield s.gives("replay_stale", "3 behind", s.packet(-3))
    s.now += 45 * MS - US
    yield s.gives("replay_duplicate", "the window's last moment", first)
    s.now += US
    yield s.gives("replay_stale", "and the next", first)


def two_visits(s):
    first = s.packet(data=udp(s.v, SOURCE, w.REPEATED))
    second = first[:6] + bytes(6) + verified(first, TRANSIT, SOURCE)[12:]
    for name, data in (("first", first), ("second", second)):
        yield s.passes(f"the {name} visit of a path that comes twice", data)
        yield s.gives("replay_duplicate", f"a copy of the {name} visit", data)


def tunnels(end, forbidding):
    first = end.packet(data=udp(end.v, SOURCE, STUB))
    yield end.passes("the end of a tunnel", first)
    yield end.gives("replay_duplicate", "a copy keeps its outer destination", first)
    yield from [forbidding.gives("tunnel_policy", "the transit policy comes first", first)] * 2


def full_table(s):
    def marked(packet):
        shim = packet[Passport]
        spent = (shim.index, shim.slots[0]) if s.ok == "transit_ok" else (shim.index, shim.mac)
        return tos(packet) == 4 and shim.flags.D and spent in ((1, bytes(4)), (255, bytes(8)))

    first = s.packet(stamper=1)
    yield s.passes("the first of two windows", first)
    yield s.passes("the second", s.packet(stamper=2))
    yield from [s.gives("replay_table_full", "a third finds no room", s.packet(stamper=3), marked)] * 2
    yield s.gives("replay_duplicate", "and evicts none", first)
    s.now += HOUR
    yield s.gives("replay_table_full", "nor after an idle hour", s.packet(stamper=3), marked)
