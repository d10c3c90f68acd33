"""What every part of a key server knows: who we are, who the others are, and the time."""

import hashlib
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from passgate.control.piskes.repository import Directory
from passgate.control.piskes.status import COUNTERS
from passgate.piskes.credentials import Credentials
from passgate.wire.piskes.epochs import GRACE_SECONDS, PAST_SECONDS, Schedule
from passgate.wire.piskes.hierarchy import GENERIC, Level1, SecretValue


def is_obtainable(schedule: Schedule, subject: int, time: float, now: float, slack: float = 0) -> bool:
    """Only the key in force, the next, and one that has just expired: a stolen key is soon worthless.

    `slack` allows for an asker that has applied the same rule by its own clock.
    """
    first = schedule.index(subject, now - PAST_SECONDS - slack)
    last = schedule.index(subject, now + GRACE_SECONDS + slack) + 1
    return first <= schedule.index(subject, time) <= last


class Own:
    def __init__(self, credentials: Credentials, epoch_seconds: int, clock: Callable[[], float]) -> None:
        self.asn = credentials.certificate.asn
        self.schedule = Schedule(self.asn, epoch_seconds)
        self.clock = clock
        self.counters = Counter(dict.fromkeys(COUNTERS, 0))
        self.directory = Directory()
        self.adopt(credentials)

    def adopt(self, credentials: Credentials) -> None:
        self.credentials = credentials
        # Each costs 1,000 rounds of PBKDF2. The cache holds all that `is_obtainable` lets anyone ask for.
        self._secret_value = lru_cache(256)(credentials.secret.secret_value)
        # Of a secret value that is never in force, so that it tells nothing but whether two servers agree.
        self.fingerprint = hashlib.sha256(self.secret_value(GENERIC, 0).raw).hexdigest()[:16]

    def secret_value(self, protocol: int, index: int) -> SecretValue:
        return self._secret_value(protocol, self.schedule.epoch(index))

    def issue(self, protocol: int, subject: int, time: float) -> Level1:
        index = self.schedule.index(subject, time)
        key = self.secret_value(protocol, index).level1(subject)
        return Level1(self.asn, subject, self.schedule.epoch(index), key)
