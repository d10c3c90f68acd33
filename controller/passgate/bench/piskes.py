"""What PISKES spares a packet, and what its key server costs: signatures, and first-level exchanges.

All are processor times on one core, with no network. They include Python's own work round each call.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256

from passgate.bench.findings import Figure, Findings, Row
from passgate.control.piskes.initiator import Attempt
from passgate.control.piskes.own import Own
from passgate.control.piskes.repository import Directory
from passgate.control.piskes.responder import Responder
from passgate.errors import UserError
from passgate.piskes import authority
from passgate.piskes.credentials import Credentials
from passgate.wire.piskes.epochs import DEFAULT_SECONDS
from passgate.wire.piskes.hierarchy import DNS

# "PISKES: Pragmatic Internet-Scale Key-Establishment System", on one core of a Xeon E5-2680, in C.
PAPER_REQUESTS_ANSWERED = 7900
PAPER_REQUESTS_MADE = 21_600
PAPER_RSA_1024_NS = 220 * 85  # it gives only this: more than 220 times its 85 ns for a packet

_PACKET = bytes(64)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def measure(quick: bool) -> Findings:
    return run(rounds=3, count=200) if quick else run(rounds=9, count=1000)


def run(rounds: int, count: int) -> Findings:
    verifiers, (issuer, subject) = _verifiers(), _two_ases()
    times: dict[str, list[float]] = {}
    for _ in range(rounds):
        costs = {name: _timed(verify, [_PACKET] * count)[0] for name, verify in verifiers.items()}
        for name, nanoseconds in (costs | _exchanges(issuer, subject, count)).items():
            times.setdefault(name, []).append(nanoseconds)

    def rate(name: str) -> float:
        return round(1e9 / statistics.median(times[name]))

    return Findings(
        rows=[Row.of(name, times[name]) for name in verifiers],
        figures=[
            Figure("rsa-1024-verify-paper", PAPER_RSA_1024_NS, "ns, at least"),
            Figure("piskes-requests-answered", rate("answer"), "per second"),
            Figure("piskes-requests-answered-paper", PAPER_REQUESTS_ANSWERED, "per second"),
            Figure("piskes-requests-made", rate("make"), "per second"),
            Figure("piskes-requests-made-paper", PAPER_REQUESTS_MADE, "per second"),
            Figure("piskes-replies-opened", rate("open"), "per second"),
            Figure("piskes-flood-requests-refused", rate("refuse"), "per second"),
        ],
    )


def _timed(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> tuple[float, list[_Result]]:
    began = time.thread_time_ns()
    results = list(map(work, items))
    return (time.thread_time_ns() - began) / len(items), results


def _verifiers() -> dict[str, Callable[[bytes], None]]:
    """Each raises if its signature is wrong. The public keys are at hand, as the paper assumes."""

    def with_rsa(bits: int) -> Callable[[bytes], None]:
        key, scheme = rsa.generate_private_key(65537, bits), (padding.PKCS1v15(), SHA256())
        public, signature = key.public_key(), key.sign(_PACKET, *scheme)
        return lambda packet: public.verify(signature, packet, *scheme)

    key = ed25519.Ed25519PrivateKey.generate()
    public, signature = key.public_key(), key.sign(_PACKET)
    return {
        "ed25519-verify": lambda packet: public.verify(signature, packet),
        "rsa-1024-verify": with_rsa(1024),
        "rsa-2048-verify": with_rsa(2048),
    }


def _two_ases() -> tuple[Own, Own]:
    """Their clock stands still, so that no request grows stale on a busy machine."""
    now, ases = time.time(), []
    with tempfile.TemporaryDirectory() as name:
        ca = Path(name, "ca")
        authority.create_ca(ca)
        for asn, net in (64500, "192.0.2"), (64501, "198.51.100"):
            authority.issue(ca, Path(name, str(asn)), asn, [f"{net}.0/24"], [f"{net}.1"])
            ases.append(Own(Credentials.load(Path(name, str(asn)), asn), DEFAULT_SECONDS, lambda: now))
    ases[0].directory = Directory({it.asn: it.credentials.certificate for it in ases})
    return ases[0], ases[1]


def _exchanges(issuer: Own, subject: Own, count: int) -> dict[str, float]:
    now, certificate = int(issuer.clock()), issuer.credentials.certificate
    servers = certificate.servers
    expected = issuer.issue(DNS, subject.asn, now)

    def make(_: int) -> tuple[Attempt, bytes]:
        attempt = Attempt(subject, certificate, DNS, now, None, servers[0])
        return attempt, attempt.request.encode()

    making, made = _timed(make, range(count))
    answering, replies = _timed(Responder(issuer, count, servers).answer, [datagram for _, datagram in made])
    pairs = [(attempt, reply or b"") for (attempt, _), reply in zip(made, replies, strict=True)]
    opening, keys = _timed(lambda pair: pair[0].accept(pair[1]), pairs)
    # A flood in one AS's name, with wrong tickets, once the strangers' budget is spent.
    forged = [it.request.with_ticket(expected.key, DNS, now).encode()[:-16] + bytes(16) for it, _ in made]
    before = issuer.counters["request_throttled"]
    refusing, _ = _timed(Responder(issuer, 0, servers).answer, forged)
    if keys != [expected] * count or issuer.counters["request_throttled"] - before != count:
        raise UserError("the key exchange gave a wrong result")
    return {"make": making, "answer": answering, "open": opening, "refuse": refusing}
