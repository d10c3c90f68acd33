"""First-level keys from the values that Passport exchanges over BGP, for ASes without a certificate.

No message passes between the key servers, so all that goes into a key must follow from BGP and the time.
"""

import hmac
import struct
from collections.abc import Callable, Collection

from passgate.control.keyring import KeyRing
from passgate.control.pair_cache import PairCache
from passgate.control.piskes.repository import Claims
from passgate.control.routes import RouteTable
from passgate.dataplane.tables import origin_of
from passgate.wire.piskes.epochs import Schedule
from passgate.wire.piskes.hierarchy import KEY_BYTES, Level1, Level1Key

SALT = b"passgate piskes v1"
EPOCH_SECONDS = 600
# A new value counts from the first epoch that begins this long after its serial. By the time that a host
# can first ask for that epoch's key, BGP has had 20 minutes to spread the value.
TAKEOVER_SECONDS = 1800


class PassportKeys:
    def __init__(
        self, peers: Collection[int], ring: KeyRing, routes: RouteTable, has_identity: Callable[[], bool]
    ) -> None:
        """A router that follows a key generator has only a stand-in value until `has_identity`."""
        self.peers = frozenset(peers)
        self._pairs = PairCache(SALT, 4 * len(self.peers))  # each side uses its old value or its new one
        self._ring, self._routes, self._has_identity = ring, routes, has_identity

    def level1(self, protocol: int, issuer: int, subject: int, time: float) -> Level1 | None:
        """One of the two is our AS. None until BGP has delivered the other's value."""
        ours = self._ring.identity
        peer = subject if issuer == ours.asn else issuer
        if not self._has_identity() or not (theirs := self._ring.attribute(peer)):
            return None
        schedule = Schedule(issuer, EPOCH_SECONDS)
        epoch = schedule.epoch(schedule.index(subject, time))
        private = ours.old if ours.old and epoch.begin < ours.serial + TAKEOVER_SECONDS else ours.new
        public = theirs.old if theirs.old and epoch.begin < theirs.serial + TAKEOVER_SECONDS else theirs.new
        pair = self._pairs.get(ours.asn, private, peer, public, (private is ours.old, public is theirs.old))
        root = pair.stamp if issuer == ours.asn else pair.verify
        key = hmac.digest(root.raw, struct.pack("!HII", protocol, *epoch), "sha256")[:KEY_BYTES]
        return Level1(issuer, subject, epoch, Level1Key(key))

    def claims(self) -> Callable[[], Claims]:
        """The peers' prefixes as they are now. Another thread may do the search through the table."""
        paths = self._routes.snapshot()
        return lambda: [
            (prefix, asn)
            for prefix, path in paths.items()
            if (asn := origin_of(path)) and asn in self.peers and prefix.length
        ]
