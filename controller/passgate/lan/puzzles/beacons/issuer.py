"""Makes a server's beacons and packages from its key alone, so that a restart loses nothing."""

import hmac
from dataclasses import replace
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from passgate.errors import UserError
from passgate.lan.puzzles.beacons.trust import certify
from passgate.wire.lan.beacon import NEVER, Beacon, Certificate, Header, Package, parts_of


class Issuer:
    def __init__(self, key: Ed25519PrivateKey, period: int, certificate: Certificate | None = None) -> None:
        self.period = period
        self.certificate = certificate or certify(key, key.public_key(), NEVER)
        if self.certificate.key != key.public_key().public_bytes_raw():
            raise UserError("the certificate is for another key")
        self._key = key
        self._secret = HKDF(SHA256(), 32, None, b"passgate beacons 1").derive(key.private_bytes_raw())

    def beacon_at(self, time: float) -> Beacon:
        start = self._period_start(time)
        return Beacon(start, hmac.digest(self._secret, start.to_bytes(8) + self.period.to_bytes(4), "sha256"))

    def package(self, time: float, count: int) -> Package:
        """Begins with the beacon that is in force at that time."""
        start = self._period_start(time)
        fingerprints = b"".join(self.beacon_at(start + n * self.period).fingerprint for n in range(count))
        parts = parts_of(start, fingerprints)
        header = Header(start, self.period, count, self.certificate, tuple(sha256(p).digest() for p in parts))
        return Package(replace(header, signature=self._key.sign(header.signed)), parts)

    def check_certificate(self, now: float) -> None:
        if now >= self.certificate.expiry:
            raise UserError("the certificate has expired: have the authority certify the key again")

    def _period_start(self, time: float) -> int:
        return int(time // self.period) * self.period
