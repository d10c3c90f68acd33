"""The text of `passgate keys show`."""

import time
from collections.abc import Iterator

from passgate.control.status import FailingPeer, KeyStatus, RekeyStatus, Status

_PHASES = {
    "joining": "this router has no value yet",
    "distributing": "the new value is on its way to the AS's routers, and is not advertised yet",
    "hold_down": "still stamping with the old value",
    "overlap": "stamping with the new value; the old one is still valid",
}
# Plain columns: a Rich table takes many seconds to lay out a row for every AS.
_columns = "{:<10}  {:<16}  {:<6}  {:<10}  {:<7}  {:<20}  {}".format


def report(status: Status) -> Iterator[str]:
    bgp, dataplane = status.bgp, status.dataplane
    session = "synchronized" if bgp.synchronized else "loading" if bgp.established else "down"
    tables = (
        "up to date" if dataplane.up_to_date else "updating" if dataplane.programmed else "not programmed"
    )
    yield f"BGP: {session}, {status.route_count} routes"
    yield f"Data plane: {tables}" + (f" ({dataplane.error})" if dataplane.error else "")
    if status.rekey:
        yield from _rekey(status.rekey)
    yield ""
    yield _columns("AS", "Fingerprint", "Parity", "Serial", "Age", "State", "Endpoints")
    if not (status.rekey and status.rekey.phase == "joining"):
        yield _row(status.identity, "ours, advertised" if bgp.advertising else "ours, not advertised")
    failing = {it.asn for it in status.failing}
    for peer in status.peers:
        marks = [", held"] * peer.held + [", FAILING"] * (peer.asn in failing)
        yield _row(peer, ("confirmed" if peer.confirmed else "unconfirmed") + "".join(marks))
    for it in status.failing:
        yield from _failure(it)


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"


def _row(key: KeyStatus, state: str) -> str:
    age, endpoints = duration(time.time() - key.serial), " ".join(map(str, key.endpoints))
    return _columns(key.asn, key.fingerprint, key.parity, key.serial, age, state, endpoints)


def _rekey(rekey: RekeyStatus) -> Iterator[str]:
    if rekey.phase in _PHASES:
        yield f"Re-key: {_PHASES[rekey.phase]}"
    if rekey.next_rekey:
        left = rekey.next_rekey - time.time()
        yield "Next re-key: " + (f"in {duration(left)}" if left > 0 else f"due for {duration(-left)}")
    elif rekey.not_periodic:
        yield f"Next re-key: not planned, because {rekey.not_periodic}"
    if rekey.role != "alone":
        yield f"Key sharing: this router is {'the' if rekey.role == 'generator' else 'a'} {rekey.role}"
    for follower in rekey.followers:
        yield f"  {follower.address} {follower.problem or 'is in step'}"
    if rekey.waiting_for:
        yield f"Waiting: {rekey.waiting_for}"


def _failure(it: FailingPeer) -> Iterator[str]:
    yield ""
    yield f"AS {it.asn}: {it.bad_mac} wrong stamps and {it.verified} right ones in {duration(it.seconds)}."
    if it.none_verify:
        yield "  None verifies now. If that AS sends traffic this way, it is being lost: compare both"
        yield "  fingerprints with its operator. If they agree, the packets are forged or off their path."
    else:
        yield "  Others verify, so the keys agree with at least one of its routers. The rest are forged,"
        yield "  are off their path, or come from a router of that AS that has other keys."
