"""`demote` and `monitor`: what they spare, what they still drop, and the mark on our own sources."""

from dataclasses import replace

from passgate.wire.layers import Passport
from vectors import world as w
from vectors.corpus import replaying, setups, verifying
from vectors.corpus.verifying import consumed, finished
from vectors.packets import (
    at_destination,
    at_last,
    edit,
    fragment,
    header,
    same_as,
    shimmed,
    stamped,
    tos,
    udp,
    verified,
)
from vectors.vector import Setup, Vector
from vectors.world import DESTINATION, LAST, MS, SOURCE, STUB, TRANSIT, Router

MODES = ("demote", "monitor")
GIVEN, MARKED = 0xBA, 0x06  # DSCP 46 or 1, and ECN 2

_ENFORCING = (
    *(
        setups.FROM_HOST,
        setups.STAMP,
        setups.IN_TRANSIT,
        setups.AT_DESTINATION,
        setups.STRIP,
        setups.CLASSIFY,
    ),
    *(verifying.NO_CUSTOMERS, verifying.NO_KEY, verifying.PAPER_FRAGMENTS, verifying.FROM_SOURCE),
    *(replaying.TRANSIT_FILTER, replaying.DESTINATION_FILTER),
)
# Each of those set-ups, by mode.
IN_MODE = {
    mode: {
        it: Setup(f"{it}-{mode}", it.element, replace(it.router, mode=mode), **it.arguments)
        for it in _ENFORCING
    }
    for mode in MODES
}


def vectors(v):
    for mode in MODES:
        for part in (spared, replays, demoted, still_dropped, our_sources):
            for vector in part(v, MARKED if mode == "demote" else GIVEN):
                setup = IN_MODE[mode][vector.setup]
                yield replace(vector, description=f"{mode}: {vector.description}", setup=setup)
    yield from enforcing(v)


def flagged(p):
    return p[Passport].flags.D


def spared(v, mark):
    """`mark` is the traffic class that the mode gives."""
    for name, setup, make, reason, output in (
        ("a host's spoofed source", setups.FROM_HOST, lambda t: udp(v, TRANSIT, tos=t), "foreign_source", 0),
        ("a spoofed fragment", setups.FROM_HOST, lambda t: fragment(v, TRANSIT, tos=t), "foreign_source", 0),
        ("spoofed, in transit", setups.IN_TRANSIT, lambda t: udp(v, tos=t), "unstamped", 1),
        ("spoofed, at the destination", setups.AT_DESTINATION, lambda t: udp(v, tos=t), "unstamped", 1),
        (
            "a shim of another version",
            setups.AT_DESTINATION,
            lambda t: edit(stamped(udp(v, tos=t)), "shim", 0, xor=0xC0),
            "bad_shim",
            1,
        ),
    ):
        yield Vector(name, setup, make(GIVEN), reason, output, same_as(make(mark)))
    if v == 4:
        given, marked = (udp(4, "169.254.0.9", tos=t) for t in (GIVEN, mark))
        yield Vector("a link-local source", setups.FROM_HOST, given, "foreign_source", 0, same_as(marked))

    def used_up(p):
        return finished(p) and flagged(p) and tos(p) == mark

    def readdressed(p):
        return used_up(p) and header(p).dst == w.address(STUB, v)

    forged = edit(at_destination(udp(v, tos=GIVEN)), "shim", 15)
    tunnel = at_last(udp(v, SOURCE, STUB, tos=GIVEN))
    for name, setup, data, reason, holds in (
        ("a forged MAC", setups.AT_DESTINATION, forged, "bad_destination_mac", used_up),
        ("a tunnel for free transit", verifying.NO_CUSTOMERS, tunnel, "tunnel_policy", readdressed),
        ("and forged", verifying.NO_CUSTOMERS, edit(tunnel, "shim", 15), "bad_destination_mac", readdressed),
    ):
        yield Vector(name, setup, data, reason, 1, holds)


def replays(v, mark):
    for setup, used in ((replaying.TRANSIT_FILTER, consumed), (replaying.DESTINATION_FILTER, finished)):
        story = replaying.Story(v, setup, 0)
        fresh, old = (story.packet(ahead, udp(v, tos=GIVEN)) for ahead in (0, -50))

        def used_up(p, used=used):
            return used(p) and flagged(p) and tos(p) == mark

        yield story.gives(story.ok, "the original", fresh, lambda p: not flagged(p) and tos(p) == GIVEN)
        yield Vector("its copy", setup, fresh, "replay_duplicate", 1, used_up, story.now + MS)
        yield Vector("an old packet", setup, old, "replay_stale", 1, used_up, story.now + MS)


def demoted(v, mark):
    good = stamped(udp(v, tos=GIVEN))
    for name, setup, data, reason in (
        ("a wrong slot", setups.IN_TRANSIT, edit(good, "shim", 7), "bad_transit_mac"),
        ("flag D, in transit", setups.IN_TRANSIT, edit(good, "shim", 0, xor=0x20), "demoted_upstream"),
        ("flag D, delivered", setups.AT_DESTINATION, edit(good, "shim", 0, xor=0x20), "demoted_delivered"),
    ):
        yield Vector(name, setup, data, reason, 1, lambda p: flagged(p) and tos(p) == mark)
    for name, setup, make, reason in (
        ("to a legacy AS", setups.IN_TRANSIT, lambda t: udp(v, SOURCE, STUB, tos=t), "unstamped_to_legacy"),
        ("the paper's fragments", verifying.PAPER_FRAGMENTS, lambda t: fragment(v, tos=t), "fragment"),
    ):
        yield Vector(name, setup, make(GIVEN), reason, 1, same_as(make(mark)))
    yield Vector("no key", verifying.NO_KEY, good, "no_key", 1, lambda p: flagged(p) and tos(p) == GIVEN)


def still_dropped(v, _):
    for name, setup, data, reason, output in (
        ("a host's shim", setups.FROM_HOST, shimmed(v, TRANSIT, index=255), "host_shim", 1),
        ("a host's cut packet", setups.FROM_HOST, udp(v, TRANSIT)[:-1], "truncated", 1),
        ("a cut packet", setups.AT_DESTINATION, udp(v)[:-1], "truncated", 2),
        ("a finished shim", setups.AT_DESTINATION, shimmed(v, index=255), "forged_mark", 2),
        ("a finished shim in transit", setups.IN_TRANSIT, shimmed(v, index=255), "forged_mark", 2),
        ("our own source with a shim", setups.AT_DESTINATION, shimmed(v, DESTINATION), "host_shim", 2),
    ):
        yield Vector(name, setup, data, reason, output, same_as(data))
    yield Vector("too big", setups.STAMP, udp(v, size=1500), "too_big", [1, 2])


def our_sources(v, _):
    """An outsider's packet with our source goes through verification, stamping and classing."""
    given, marked = (udp(v, DESTINATION, SOURCE, tos=t) for t in (GIVEN, MARKED))
    yield Vector("our own source is marked", setups.AT_DESTINATION, given, "own_source", 1, same_as(marked))
    yield Vector(
        "with our DSCP", verifying.FROM_SOURCE, udp(v, TRANSIT), "own_source", 1, lambda p: tos(p) == 8 << 2
    )
    for setup in (setups.STRIP, setups.CLASSIFY):
        yield Vector("and so is unverified", setup, marked, "untouched", 1, same_as(marked))
        yield Vector("unlike our hosts' packets", setup, given, "untouched", 0, same_as(given))
        delivered = verified(at_destination(udp(v, tos=MARKED)), DESTINATION, LAST)
        reason = "stripped" if setup is setups.STRIP else "untouched"
        yield Vector("or another AS's that chose that DSCP", setup, delivered, reason, 0)
    for reason, make in (("shim", udp), ("tunnel", fragment)):
        yield Vector("and is stamped with flag D", setups.STAMP, make(v, tos=MARKED), reason, 0, flagged)
        yield Vector(
            "unlike our hosts'", setups.STAMP, make(v, tos=GIVEN), reason, 0, lambda p: not flagged(p)
        )
    big = fragment(v, tos=MARKED, data=1448)
    yield Vector("in every piece", setups.STAMP, big, "split", [0, 0], lambda *all_: all(map(flagged, all_)))
    sent = stamped(udp(v, tos=MARKED), Router(SOURCE, mode="monitor"))
    yield Vector("which the next AS demotes", setups.IN_TRANSIT, sent, "demoted_upstream", 1)


def enforcing(v):
    """Nothing is spared, so a host may choose the DSCP."""
    yield Vector("our DSCP, enforcing", setups.STAMP, udp(v, tos=MARKED), "shim", 0, lambda p: not flagged(p))
    for setup in (setups.STRIP, setups.CLASSIFY):
        yield Vector("our DSCP, enforcing", setup, udp(v, DESTINATION, SOURCE, tos=MARKED), "untouched", 0)
