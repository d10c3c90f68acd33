"""The first-level key of any pair of ASes that includes ours: derived, fetched, or from Passport."""

from passgate.control.piskes.fetcher import Fetcher
from passgate.control.piskes.own import Own, is_obtainable
from passgate.control.piskes.passport import EPOCH_SECONDS, PassportKeys
from passgate.control.piskes.store import KeyStore
from passgate.piskes.certificates import AsCertificate
from passgate.piskes.servers import RefusedError
from passgate.wire.piskes.epochs import PAST_SECONDS, Schedule
from passgate.wire.piskes.hierarchy import PREDEFINED, Level1


class FirstLevel:
    def __init__(self, own: Own, store: KeyStore, fetcher: Fetcher, passport: PassportKeys | None) -> None:
        self._own, self._store, self._fetcher, self._passport = own, store, fetcher, passport

    async def get(self, protocol: int, issuer: int, subject: int, time: int) -> Level1:
        """Raises RefusedError."""
        own = self._own
        peer = subject if issuer == own.asn else issuer
        if self._passport and peer in self._passport.peers:
            self._check_time(Schedule(issuer, EPOCH_SECONDS), subject, time)
            if level1 := self._passport.level1(protocol, issuer, subject, time):
                return level1
            raise RefusedError("unavailable", f"BGP has not delivered Passport's value of AS {peer}")
        certificate = self._certificate(peer)
        if issuer == own.asn:
            self._check_time(own.schedule, subject, time)
            return own.issue(protocol, subject, time)
        # The present key tells how long the issuer's epochs are, and so which times it would refuse.
        if present := await self._fetcher.get(protocol, certificate, own.clock()):
            self._check_time(present.schedule, subject, time)
            if level1 := await self._fetcher.get(protocol, certificate, time):
                return level1
        raise RefusedError("unavailable", f"no key server of AS {issuer} answers")

    def _certificate(self, asn: int) -> AsCertificate:
        certificate = self._own.directory.certificates.get(asn)
        if not certificate:
            raise RefusedError("not_deployed", f"AS {asn} has no certificate here")
        if lapse := certificate.lapse(self._own.clock()):
            raise RefusedError("certificate_expired", lapse)
        return certificate

    def want(self, protocol: int, issuer: int) -> None:
        """For a service that lacks the issuer's key. It finds the key in the store a moment later."""
        if issuer == self._own.asn or (self._passport and issuer in self._passport.peers):
            return
        certificate = self._own.directory.certificates.get(issuer)
        if certificate and certificate.validity.covers(self._own.clock()):
            self._fetcher.want(protocol, certificate)

    def stock_passport(self, peer: int) -> None:
        """Services cannot derive these keys from a secret value, so the store has both directions."""
        now, asn = self._own.clock(), self._own.asn
        for issuer, subject in (peer, asn), (asn, peer):
            for protocol in PREDEFINED:
                for time in now - PAST_SECONDS, now, now + EPOCH_SECONDS:
                    level1 = self._passport and self._passport.level1(protocol, issuer, subject, time)
                    if level1 and level1 != self._store.find(protocol, issuer, subject, time, b""):
                        self._store.add(protocol, level1, b"")

    def _check_time(self, schedule: Schedule, subject: int, time: int) -> None:
        if not is_obtainable(schedule, subject, time, self._own.clock()):
            raise RefusedError(
                "bad_time", "only the present key and the next are given out; check the clocks"
            )
