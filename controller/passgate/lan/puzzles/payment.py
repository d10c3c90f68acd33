"""Makes and checks the payment for a request."""

from dataclasses import replace

from passgate.lan.puzzles import reversal, roots
from passgate.wire.lan.puzzle import Alert, Freshness, Payment, Request, Scheme, epoch_of

# What a client bids first, and at most, unless it is told otherwise. PuzzleSolver has the same.
FIRST_BID = {Scheme.SQRT: 2048, Scheme.HASH: 14}
LAST_BID = {Scheme.SQRT: 8192, Scheme.HASH: 24}


def pay(
    request: Request,
    scheme: Scheme,
    difficulty: int,
    *,
    beacon: bytes | None = None,
    challenge: Alert | None = None,
    attempt: int = 0,
    method: roots.Method = roots.mueller,
) -> Payment:
    """Raises ValueError if the scheme has no such difficulty."""
    size = scheme.answer_size(difficulty)
    if challenge:
        freshness, epoch, salt = Freshness.CHALLENGE, challenge.epoch, challenge.challenge
    elif beacon:
        freshness, epoch, salt = Freshness.BEACON, epoch_of(beacon), beacon
    else:
        freshness, epoch, salt = Freshness.NONE, 0, b""
    unsolved = Payment(scheme, difficulty, b"", freshness, epoch, attempt)
    seed = unsolved.seed(request, salt)
    if scheme is Scheme.HASH:
        return replace(unsolved, answer=reversal.solve(seed, difficulty))
    return replace(unsolved, answer=roots.solve(seed, difficulty, method).to_bytes(size))


def is_right(request: Request, payment: Payment, salt: bytes = b"") -> bool:
    """Whether the answer fits the puzzle that the payment names. The caller decides if that one will do."""
    if payment.scheme is Scheme.INQUIRY or len(payment.answer) != payment.scheme.answer_size(
        payment.difficulty
    ):
        return False
    seed = payment.seed(request, salt)
    if payment.scheme is Scheme.HASH:
        return reversal.zero_bits(seed, payment.answer) >= payment.difficulty
    return roots.verify(seed, payment.difficulty, int.from_bytes(payment.answer))


def fault(request: Request, payment: Payment | None, least: int, beacons: list[bytes]) -> str | None:
    """The reason for which a guard with these beacons, or with none, would not count a request as paid."""
    if payment is None or payment.scheme is Scheme.INQUIRY:
        return "puzzle_unpaid"
    if payment.difficulty < least or payment.freshness != (Freshness.BEACON if beacons else Freshness.NONE):
        return "puzzle_terms"
    salt = next((beacon for beacon in beacons if epoch_of(beacon) == payment.epoch), b"")
    if beacons and not salt:
        return "puzzle_stale"
    return None if is_right(request, payment, salt) else "puzzle_wrong"
