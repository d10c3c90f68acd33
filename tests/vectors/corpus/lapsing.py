"""`enforce` with a lapsed lease spares what a missing key can cause, and nothing else."""

from dataclasses import replace

from vectors import world as w
from vectors.corpus import replaying, setups, sparing, verifying
from vectors.corpus.sparing import GIVEN, MARKED, flagged
from vectors.corpus.verifying import finished
from vectors.packets import at_destination, at_last, edit, header, same_as, shimmed, stamped, tos, udp
from vectors.vector import Setup, Vector
from vectors.world import DESTINATION, LAST, MS, SOURCE, STUB, TRANSIT, Router

FROM_CUSTOMER = Setup("from-customer", "PassportVerify", Router(LAST), NEIGHBOR=TRANSIT, RELATION="customer")

LAPSED = {
    it: Setup(f"{it}-lapsed", it.element, replace(it.router, lapsed=True), **it.arguments)
    for it in (
        *(setups.FROM_HOST, setups.STAMP, setups.STRIP, setups.CLASSIFY),
        *(setups.IN_TRANSIT, setups.AT_LAST, setups.AT_DESTINATION, verifying.NO_CUSTOMERS, FROM_CUSTOMER),
        *(replaying.TRANSIT_FILTER, replaying.DESTINATION_FILTER),
    )
}


def vectors(v):
    for part in (spared, still_dropped, replays, sparing.enforcing):
        for vector in part(v):
            yield replace(vector, description=f"lapsed: {vector.description}", setup=LAPSED[vector.setup])


def forged(data):
    return edit(data, "shim", 15)


def spared(v):
    for setup in (setups.IN_TRANSIT, setups.AT_DESTINATION):
        yield Vector("no stamp", setup, udp(v, tos=GIVEN), "unstamped", 1, same_as(udp(v, tos=MARKED)))

    direct, tunnel = at_destination(udp(v, tos=GIVEN)), at_last(udp(v, SOURCE, STUB, tos=GIVEN))
    for name, setup, data, to in (
        ("a wrong MAC", setups.AT_DESTINATION, direct, DESTINATION),
        ("a wrong MAC on a tunnel to a customer", setups.AT_LAST, tunnel, STUB),
        ("a wrong MAC on a tunnel from a customer", FROM_CUSTOMER, tunnel, STUB),
    ):

        def used_up(p, to=to):
            return finished(p) and flagged(p) and tos(p) == MARKED and header(p).dst == w.address(to, v)

        yield Vector(name, setup, forged(data), "bad_destination_mac", 1, used_up)


def still_dropped(v):
    tunnel = at_last(udp(v, SOURCE, STUB))
    for name, setup, data, reason, output in (
        ("a host's spoofed source", setups.FROM_HOST, udp(v, TRANSIT), "foreign_source", 1),
        ("our own source", setups.AT_DESTINATION, udp(v, DESTINATION, SOURCE), "own_source", 2),
        ("our own source with a shim", setups.AT_DESTINATION, shimmed(v, DESTINATION), "own_source", 2),
        ("another version", setups.AT_DESTINATION, edit(stamped(udp(v)), "shim", 0, xor=0xC0), "bad_shim", 2),
        ("a tunnel for free transit", verifying.NO_CUSTOMERS, tunnel, "tunnel_policy", 2),
        ("and with a wrong MAC", verifying.NO_CUSTOMERS, forged(tunnel), "bad_destination_mac", 2),
    ):
        yield Vector(name, setup, data, reason, output, same_as(data))


def replays(v):
    for setup in (replaying.TRANSIT_FILTER, replaying.DESTINATION_FILTER):
        story = replaying.Story(v, setup, 0)
        fresh, old = (story.packet(ahead, udp(v)) for ahead in (0, -50))
        yield story.gives(story.ok, "the original", fresh)
        yield Vector("its copy", setup, fresh, "replay_duplicate", 2, same_as(fresh), story.now + MS)
        yield Vector("an old packet", setup, old, "replay_stale", 2, same_as(old), story.now + MS)
