"""Emergency deployment: gathers a package from the server's broadcasts, under a flood of forged ones.

Only a header needs a signature check, and only one that came again and again during an observation gets it.
So a flood must spend the quota of full-size packets on each check that it causes.
"""

from collections import Counter
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from passgate.lan.puzzles import reversal
from passgate.lan.puzzles.beacons.tracker import MAX_PACKAGES, Tracker
from passgate.lan.puzzles.beacons.trust import is_authentic
from passgate.wire.lan.beacon import HEADER_PACKET_SIZE, Header, Package

OBSERVATION = 1.0  # seconds, in which the server sends its header 20 times
QUOTA = 10
MAX_OBSERVED = 1 << 17  # more than a gigabit link carries in an observation
MAX_PILE = 1 << 14
_RENEWAL = 3600  # seconds before a long package ends


class Collector:
    def __init__(
        self, tracker: Tracker, authority: Ed25519PublicKey, proof_bits: int = 0, quota: int = QUOTA
    ) -> None:
        self._tracker, self._authority, self._proof_bits, self._quota = tracker, authority, proof_bits, quota
        self._began: float | None = None
        self._seen: Counter[bytes] = Counter()
        self._pile: list[tuple[int, Header]] = []  # each with the zero bits of its proof
        self._header: Header | None = None  # authentic, and waiting for its parts
        self._parts: dict[bytes, bytes] = {}  # by digest
        self.signature_checks = 0

    def is_needed(self, wall: float) -> bool:
        """From when the server starts on the next package, which is half-way through the last."""
        headers = [p.header for p in self._tracker.packages if not self._tracker.is_over(p.header, wall)]
        return len(headers) < MAX_PACKAGES and not any(
            header.start - self._tracker.skew
            <= wall
            < header.end - min((header.end - header.start) / 2, _RENEWAL)
            for header in headers
        )

    def observe(self, packet: bytes, wall: float, steady: float) -> None:
        if len(packet) != HEADER_PACKET_SIZE or not self.is_needed(wall):
            return
        if self._began is None:
            self._began = steady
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
        if bits >= self._proof_bits and self._is_news(header, wall):
            self._pile.append((bits, header))

    def conclude(self, steady: float) -> None:
        """Ends an observation that is over, and checks its pile, the best proof first."""
        if self._began is None or steady < self._began + OBSERVATION:
            return
        pile = sorted(self._pile, key=lambda entry: -entry[0])
        self._began, self._seen, self._pile = None, Counter(), []
        for _, header in pile:
            self.signature_checks += 1
            if is_authentic(header, self._authority):
                self._header, self._parts = header, {}
                return

    def take_part(self, packet: bytes, wall: float) -> Package | None:
        """Parts come in any order. Returns the package that this one completes, which the tracker gets."""
        header, digest = self._header, sha256(packet).digest()
        if not header or digest not in header.digests:
            return None
        self._parts[digest] = packet
        if len(self._parts) < len(set(header.digests)):
            return None
        package = Package(header, tuple(self._parts[digest] for digest in header.digests))
        self._header, self._parts = None, {}
        self._tracker.add(package, wall)
        return package

    def _is_news(self, header: Header, wall: float) -> bool:
        """A replayed header, whose parts are no longer sent, gives way to a later one. Never the reverse."""
        known = [p.header for p in self._tracker.packages] + ([self._header] if self._header else [])
        skew = self._tracker.skew
        timely = header.start - skew <= wall and not self._tracker.is_over(header, wall)
        return timely and all(header.end > old.end for old in known if old.start - skew <= wall)
