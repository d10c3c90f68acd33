"""FpacClassify: codes, windows, jumps and tokens. Each story has a reservation of its own."""

from dataclasses import replace
from itertools import product

from vectors import world as w
from vectors.corpus.repairing import syn, unreachable
from vectors.corpus.soundness import flawed
from vectors.packets import edit, filler, fragment, frame, ip, same_as, stamped, udp, verified
from vectors.reservations import (
    PROFILES,
    Table,
    carrying,
    code_in,
    coded,
    positioned,
    recoded,
    reservation,
    sender,
)
from vectors.vector import Setup, Vector
from vectors.world import DESTINATION, LAST, MS, SOURCE, START, STUB, TRANSIT, US

_STORIES = {
    "plain": {},
    "attached": {"attached": True},
    "tunnelled": {"attached": True, "to": STUB},
    "window": {},
    "jumps": {},
    "losses": {},
    "tags": {"senders": 3},
    "one epoch": {"epochs": (1,)},
    "tokens": {"rate": 800_000, "burst": 3000, "to": STUB},
    "default burst": {"rate": 400_000},
    "least burst": {"rate": 8000},
}
TERMS = {
    (v, profile, story): reservation(v, host, profile=profile, **settings)
    for v in w.VERSIONS
    for host, (profile, (story, settings)) in enumerate(product(PROFILES, _STORIES.items()), 10)
}
OPEN = {v: reservation(v, 50, epochs=(), rate=8000, burst=3000) for v in w.VERSIONS}
# An open reservation that comes before a guarded one for the same packets.
BOTH = {v: (reservation(v, 51, 1, epochs=()), reservation(v, 51, 2)) for v in w.VERSIONS}
ADMIT = Setup("fpac-classify", "FpacClassify", Table((*TERMS.values(), *OPEN.values(), *BOTH[4], *BOTH[6])))

OK, FORGED, REPLAYED, JUMP, OVER = "fpac_ok", "fpac_forged", "fpac_replayed", "fpac_jump", "fpac_over_rate"
_OUTPUTS = {"unreserved": 0, JUMP: 0, OK: 1, "fpac_open": 1, FORGED: 2, REPLAYED: 2, OVER: 2}


def gives(reason, description, data, time=START):
    return Vector(description, ADMIT, data, reason, _OUTPUTS[reason], same_as(data), time)


def vectors(v):
    for name, data, _ in flawed(v):
        yield gives("unreserved", name, data)
    yield from without_fpac(v)
    tellers = (plain, attached, tunnelled, window, jumps, losses, tags, one_epoch, tokens, burst, burst)
    for profile, (story, tell) in product(PROFILES, zip(_STORIES, tellers, strict=True)):
        for vector in tell(v, TERMS[v, profile, story]):
            yield replace(vector, description=f"{profile}, {story}: {vector.description}")


def flipped(value, at):
    return value[:at] + bytes([value[at] ^ 1]) + value[at + 1 :]


def plain(v, terms):
    data = udp(v, sender(terms))
    first = coded(data, terms)
    code = code_in(first)
    yield gives("unreserved", "the addresses alone", data)
    yield gives("unreserved", "another number", recoded(first, number=99))
    yield gives("unreserved", "another source", carrying(udp(v, w.address(SOURCE, v, 99)), code))
    yield gives("unreserved", "another destination", carrying(udp(v, sender(terms), STUB), code))
    yield gives(FORGED, "the other epoch", recoded(first, epoch=1))
    yield gives(
        FORGED, "the other profile's length", recoded(first, block=(code.block * 2)[: 24 - len(code.block)])
    )
    for field in ("nonce", "block"):
        value = getattr(code, field)
        for at in range(len(value)):
            yield gives(
                FORGED, f"byte {at} of the {field} changed", recoded(first, **{field: flipped(value, at)})
            )
    yield gives(OK, "the original, after all those forgeries", first)
    yield gives(REPLAYED, "its copy", first)
    yield gives(REPLAYED, "its code on another packet", carrying(udp(v, sender(terms), size=200), code))
    yield gives(OK, "each epoch has a window", coded(data, terms, epoch=1))
    yield gives(OK, "a code under Passport's shim", stamped(coded(data, terms, 1)))
    stolen = carrying(udp(v, sender(terms), size=200), code_in(coded(data, terms, 2)))
    yield gives(OK, "an unattached code fits any packet, if it comes first", stolen)


def attached(v, terms):
    data = udp(v, sender(terms), options=True, size=1000)
    first = coded(data, terms)
    yield gives(FORGED, "a longer packet", carrying(udp(v, sender(terms), size=1100), code_in(first)))
    yield gives(FORGED, "another payload", first[:-900] + bytes(byte ^ 0xFF for byte in first[-900:]))
    yield gives(OK, "the original", first)
    yield gives(OK, "the TTL is not sampled", edit(coded(data, terms, 1), "ip", {4: 8, 6: 7}[v]))
    yield gives(OK, "nor the traffic class", edit(coded(data, terms, 2), "ip", 1, xor=0x10))
    yield gives(OK, "nor a trailer", coded(data, terms, 3) + b"trailer")
    yield gives(OK, "nor the shim", stamped(coded(data, terms, 4)))
    yield gives(OK, "nor a finished shim", verified(stamped(coded(data, terms, 5)), DESTINATION, LAST))
    yield gives(OK, "a fragment in its tunnel", stamped(coded(fragment(v, sender(terms)), terms, 6)))
    yield gives(OK, "no integrity: one byte of a thousand changed", coded(data, terms, 7)[:-1] + b"\xff")
    for count in range(8, 24):
        tiny = coded(udp(v, sender(terms), size={4: 28, 6: 48}[v]), terms, count)
        yield gives(OK, "samples fall on the addresses and the protocol", stamped(tiny))
    for count in range(24, 40):
        opening = coded(syn(v, 1460, sender(terms), DESTINATION), terms, count)
        yield gives(OK, "a SYN whose MSS was clamped", opening[:-2] + (1000).to_bytes(2))
        complaint = coded(frame(ip(v, sender(terms)) / unreachable(v) / filler(100)), terms, count + 16)
        yield gives(OK, "an error whose quote was changed", complaint[:-100] + bytes(100))


def tunnelled(v, terms):
    data = udp(v, sender(terms), STUB)
    first = coded(data, terms)
    yield gives(OK, "the inner destination matches", stamped(first))
    yield gives(REPLAYED, "the same code without its tunnel", first)
    yield gives(OK, "a finished tunnel", verified(stamped(coded(data, terms, 1)), LAST, TRANSIT))
    outer_type = {4: 20, 6: 42}[v]
    yield gives(
        "unreserved", "only the outer code counts", edit(stamped(coded(data, terms, 2)), "ip", outer_type)
    )


def positions(v, terms, *steps):
    for position, reason, description in steps:
        yield gives(reason, f"{position}, {description}", positioned(udp(v, sender(terms)), terms, position))


def window(v, terms):
    yield from positions(
        v,
        terms,
        (2047, OK, "the farthest first step that is no jump"),
        (0, OK, "2,047 behind"),
        (4095, OK, "2,048 ahead"),
        (2046, REPLAYED, "unseen, but out of the window"),
        (2047, REPLAYED, "2,048 behind"),
        (2048, OK, "2,047 behind, in the place of 0"),
        (2048, REPLAYED, "seen"),
        (4095, REPLAYED, "the highest"),
        (4094, OK, "reordered"),
    )


def jumps(v, terms):
    if terms.profile == "aes":
        far = 1 << 61
        steps = [(far, OK, "any distance"), (5, REPLAYED, "left behind"), (far - 1, OK, "next to it")]
        yield from positions(v, terms, *steps)
        return
    yield from positions(
        v,
        terms,
        (2048, JUMP, "more than 2,048 past -1"),
        (3_000_000_000, JUMP, "a lucky forgery replaces it"),
        (3_000_000_000, REPLAYED, "and cannot confirm itself"),
        (5, OK, "the sender is not locked out"),
        (50_000, JUMP, "a first jump"),
        (50_001, JUMP, "a second"),
        (52_048, JUMP, "2,048 from the first, replaces them"),
        (6, OK, "the window has not moved"),
        (50_001, JUMP, "2,047 from the first, joins it"),
        (52_000, OK, "the third"),
        (52_048, REPLAYED, "the first is seen"),
        (50_001, REPLAYED, "the second is seen"),
        (52_000, REPLAYED, "the third is seen"),
        (50_002, OK, "in the new window"),
        (50_000, REPLAYED, "2,048 behind the highest of the three"),
        (7, REPLAYED, "in the old window"),
    )


def losses(v, terms):
    """The sender's own order. A burst of 700 locks the paper's window up for good."""
    data = udp(v, sender(terms))
    for count in (*range(20), *range(720, 740), *range(1015, 1035), *range(1800, 1820)):
        yield gives(OK, f"count {count}", coded(data, terms, count))
    for n, count in enumerate(range(21_820, 21_840)):
        reason = JUMP if terms.profile == "blowfish" and n < 2 else OK
        yield gives(reason, f"count {count}, after 20,000 losses", coded(data, terms, count))


def tags(v, terms):
    data = udp(v, sender(terms))
    for tag in range(3):
        yield gives(OK, f"tag {tag} has its own window", positioned(data, terms, 7, tag=tag))
        yield gives(REPLAYED, f"a copy under tag {tag}", positioned(data, terms, 7, tag=tag))
        yield gives(OK, f"the first packet of sender {tag}", coded(data, terms, tag=tag))
    yield gives(FORGED, "a tag of no sender", positioned(data, terms, 8, tag=3))


def one_epoch(v, terms):
    first = coded(udp(v, sender(terms)), terms, epoch=1)
    yield gives("unreserved", "an epoch without a secret", recoded(first, epoch=0))
    yield gives(OK, "the epoch with one", first)


def tokens(v, terms):
    """100 bytes a millisecond."""

    def sized(size, count):
        return coded(udp(v, sender(terms), STUB, size=size), terms, count)

    first = sized(1000, 0)
    yield gives(OK, "the bucket starts full", first)
    yield gives(REPLAYED, "a copy takes no tokens", first)
    yield gives(
        FORGED, "nor does a forgery, or move the clock", recoded(first, nonce=b"fake"), START + 1000 * MS
    )
    yield gives(OK, "a tunnel costs what the host sent", stamped(sized(1000, 1)))
    yield gives(OVER, "one byte too many", sized(1001, 2))
    yield gives(OK, "the last token", sized(1000, 3))
    yield gives(OVER, "a microsecond early", sized(100, 4), START + MS - US)
    yield gives(OK, "on time", sized(100, 5), START + MS)
    yield gives(OVER, "an earlier timestamp", sized(100, 6), START - 1000 * MS)
    yield gives(OVER, "has not turned the clock back", sized(100, 7), START + MS)
    later = START + 10**8 * MS
    yield gives(REPLAYED, "a packet that was over the rate has been seen", sized(1001, 2), later)
    yield gives(OK, "a whole burst", sized(3000, 8), later)
    yield gives(OVER, "and no more, however long the pause", sized(100, 9), later)


def burst(v, terms):
    size = {400_000: 5000, 8000: 3000}[terms.rate]
    yield gives(OVER, "one byte over", coded(udp(v, sender(terms), size=size + 1), terms))
    yield gives(OK, f"{size} bytes", coded(udp(v, sender(terms), size=size), terms, 1))


def without_fpac(v):
    data = udp(v, sender(OPEN[v]), size=1000)
    guarded = BOTH[v][1]
    first = coded(udp(v, sender(guarded)), guarded)
    yield gives("fpac_open", "an open reservation admits by addresses", data)
    yield gives("fpac_open", "also a copy, whose shim is free", stamped(data))
    yield gives("fpac_open", "and any code", carrying(data, replace(code_in(first), number=OPEN[v].number)))
    yield gives(OVER, "so that forgers use up its tokens", udp(v, sender(OPEN[v])))
    yield gives(OK, "a code's own reservation goes before an open one", first)
    yield gives(REPLAYED, "also for a copy", first)
    yield gives("fpac_open", "without a code, the open one", udp(v, sender(guarded)))
