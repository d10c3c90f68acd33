"""Emergency deployment: gathers a package from the server's broadcasts, under a flood of forged ones.

Only a header needs a signature check, and only one that came again and again during an observation gets it.
So a flood must spend the quota of full-size packets on each check that it causes.

Packages are public, so an authentic header may be a replay whose parts never come, or whose beacons do not.
So authentic headers take turns, and the search goes on until a package has verified a beacon.
"""

from collections import Counter
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from passgate.lan.puzzles import reversal
from passgate.lan.puzzles.beacons.tracker import Clocks, Tracker
from passgate.lan.puzzles.beacons.trust import is_authentic
from passgate.wire.lan.beacon import HEADER_PACKET_SIZE, Header, Package

OBSERVATION = 1.0  # seconds, in which the server sends its header 20 times
QUOTA = 10
MAX_OBSERVED = 1 << 17  # more than a gigabit link carries in an observation
MAX_PILE = 1 << 14
MAX_AWAITED = 16
_RENEWAL = 3600  # seconds before a long package ends


class Collector:
    def __init__(
        self, tracker: Tracker, authority: Ed25519PublicKey, proof_bits: int = 0, quota: int = QUOTA
    ) -> None:
        self._tracker, self._authority, self._proof_bits, self._quota = tracker, authority, proof_bits, quota
        self._began: float | None = None
        self._seen: Counter[bytes] = Counter()
        self._pile: list[tuple[int, Header]] = []  # each with the zero bits of its proof
        self._awaited: dict[
            Header, dict[bytes, bytes]
        ] = {}  # authentic, each with its parts so far by digest
        self._turns: Counter[bytes] = Counter()  # how often each was awaited, by its signature
        self.signature_checks = 0

    def observe(self, packet: bytes, now: Clocks) -> None:
        if len(packet) != HEADER_PACKET_SIZE:
            return
        if self._began is None:
            if not self._is_needed(now):
                return
            self._began = now.steady
        name = sha256(packet).digest()
        if name not in self._seen and len(self._seen) == MAX_OBSERVED:
            return
        self._seen[name] += 1
        if self._seen[name] != self._quota or len(self._pile) == MAX_PILE:
            return
        try:
            header = Header.decode(packet)
        except ValueError:
            return
        bits = reversal.zero_bits(header.proof_seed, header.proof)
        if bits >= self._proof_bits and self._is_news(header, now.wall):
            self._pile.append((bits, header))

    def conclude(self, steady: float) -> None:
        """Ends an observation that is over. Checks the fewest turns first, then the best proof."""
        if self._began is None or steady < self._began + OBSERVATION:
            return
        pile = sorted(self._pile, key=lambda entry: (self._turns[entry[1].signature], -entry[0]))
        self._began, self._seen, self._pile = None, Counter(), []
        for _, header in pile:
            self.signature_checks += 1
            if is_authentic(header, self._authority):
                self._await(header)
                return

    def take_part(self, packet: bytes, wall: float) -> Package | None:
        """Parts come in any order. Returns the package that this one completes, which the tracker gets."""
        digest = sha256(packet).digest()
        for header, parts in self._awaited.items():
            if digest not in header.digests:
                continue
            parts[digest] = packet
            if len(parts) == len(set(header.digests)):
                del self._awaited[header]
                package = Package(header, tuple(parts[digest] for digest in header.digests))
                self._tracker.add(package, wall)
                return package
        return None

    def _await(self, header: Header) -> None:
        if len(self._awaited) == MAX_AWAITED:
            del self._awaited[next(iter(self._awaited))]
        if len(self._turns) == MAX_PILE:
            self._turns.clear()
        self._awaited[header] = {}
        self._turns[header.signature] += 1

    def _is_needed(self, now: Clocks) -> bool:
        """Also from when the server starts on the next package, which is half-way through the last."""
        return not any(
            header.start - self._tracker.skew
            <= now.wall
            < header.end - min((header.end - header.start) / 2, _RENEWAL)
            for header in self._tracker.followed(now.steady)
        )

    def _is_news(self, header: Header, wall: float) -> bool:
        """Anyone can give a header another proof, so that makes no new one."""
        known = [*self._awaited, *(package.header for package in self._tracker.packages)]
        timely = header.start - self._tracker.skew <= wall and not self._tracker.is_over(header, wall)
        return timely and all(header.signed != old.signed for old in known)
