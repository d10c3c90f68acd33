"""Replaces our private value, on demand or when it is old, without losing a packet.

The new value is saved, given to the data plane of every router of the AS, and advertised beside the old one.
We go on stamping with the old one for a hold-down, in which BGP carries the new one to every verifier. Later
the old one is retired. Each step is on the disk before it acts, so a restart at most waits a hold-down again.
"""

import logging
import math
from dataclasses import replace

from passgate.control.config import ControllerConfig
from passgate.control.custody import Custody
from passgate.control.keyring import KeyRing
from passgate.control.sharing.roster import Roster
from passgate.errors import UserError
from passgate.wire.keys import PrivateValue

log = logging.getLogger(__name__)

RETRY_SECONDS = 10
JITTER = 0.1  # the share of the period by which a re-key may come early, so that ASes drift apart


class Rotation:
    """`now` is monotonic time. `date` is Unix time, which outlasts a restart."""

    def __init__(self, config: ControllerConfig, keys: KeyRing) -> None:
        self._config = config
        self._keys = keys
        self.custody = Custody(config, keys)
        self.roster = Roster(config.keys.sharing.followers if config.keys.sharing else ())
        self._switch_at: float | None = None
        self._next_try = -math.inf

    @property
    def under_way(self) -> bool:
        return self._keys.identity.stamp_parity != self._keys.identity.parity

    @property
    def due(self) -> float | None:
        """The date of the next periodic re-key."""
        if self.why_not_periodic():
            return None
        settings, identity = self._config.keys, self._keys.identity
        # The public value is random and saved, so every restart draws the same lot.
        lot = int.from_bytes(identity.new.public.raw[:4]) / 2**32
        return identity.serial + settings.rotate_seconds * (1 - JITTER * lot)

    def why_not_periodic(self) -> str | None:
        if not self._config.keys.rotate_seconds:
            return "keys.rotate_seconds is 0"
        if sign := self._sign_of_siblings():
            return f"another router shares this identity ({sign})"
        return None

    def refusal(self, date: float) -> str | None:
        """Why no re-key can begin."""
        identity = self._keys.identity
        if sign := self._sign_of_siblings():
            return f"another router of AS {identity.asn} shares this identity ({sign}) and cannot follow"
        lacking = self.roster.lacking(identity)
        if self.custody.withheld:
            return "the last re-key is still on its way to the AS's routers" + (
                f": {lacking}" if lacking else ""
            )
        if self.under_way:
            return "the last re-key is still in its hold-down"
        if lacking:
            return f"every router must be able to take the new value, but {lacking}"
        # The value that we drop gives its parity to the new one, so nobody may be using it any more.
        if identity.old and (wait := self._old_is_idle_from(date) - date) > 0:
            return f"the last re-key was too recent: try again in {math.ceil(wait)} s"
        return None

    def begin(self, date: float) -> None:
        """Raises UserError, and then the values are as they were."""
        if cause := self.refusal(date):
            raise UserError(cause)
        former = self._keys.identity
        serial = max(int(date), former.serial + 1)
        if self._config.keys.sharing:
            self.custody.note(withheld=serial, former_serial=former.serial)
        new = PrivateValue.generate()
        self.custody.adopt(replace(former, serial=serial, parity=1 - former.parity, new=new, old=former.new))
        log.info("re-keying to %s", new.public.fingerprint)

    def tick(self, advertised: bool, now: float, date: float, installed: bool = True) -> None:
        """Takes the next step if it is time. The flags are this router's `Health`."""
        everywhere = advertised and not self.roster.silent(self._keys.identity)
        # The hold-down starts afresh whenever the new value has been out of BGP, at any of our routers.
        if not (self.custody.phase == "hold_down" and everywhere):
            self._switch_at = None
        elif self._switch_at is None:
            self._switch_at = now + self._config.keys.hold_down_seconds
        if now >= self._next_try:
            self._next_try = now + RETRY_SECONDS  # if the disk fails
            self._step(installed, advertised, now, date)
            self._next_try = now

    def _step(self, installed: bool, advertised: bool, now: float, date: float) -> None:
        custody, identity, settings = self.custody, self._keys.identity, self._config.keys
        in_step = installed and not self.roster.lacking(identity)
        if custody.withheld:
            if in_step:
                custody.note(withheld=None)
        elif self.under_way:
            if self._switch_at is not None and now >= self._switch_at:
                # With followers, the old value is in use until the last of them has switched too.
                custody.note(switched_on=None if settings.sharing else date)
                custody.adopt(replace(identity, stamp_parity=identity.parity))
                log.info("stamping with %s", identity.new.public.fingerprint)
        elif identity.old and custody.progress.switched_on is None and self._needs_date_of_switch:
            if in_step:
                custody.note(switched_on=date)
        elif identity.old and settings.retire_old:
            if in_step and advertised and not self.refusal(date):
                custody.adopt(replace(identity, old=None))
                log.info("retired %s", identity.old.public.fingerprint)
        elif advertised and date >= (self.due or math.inf) and not self.refusal(date):
            self.begin(date)

    @property
    def _needs_date_of_switch(self) -> bool:
        """Otherwise an overlap that has no record counts from the serial."""
        return bool(self._config.keys.sharing or self._config.keys.retire_old)

    def _old_is_idle_from(self, date: float) -> float:
        since = self.custody.progress.switched_on
        if since is None:
            since = date if self._needs_date_of_switch else 0
        return max(self._keys.identity.serial, since) + self._config.keys.min_rotation_seconds

    def _sign_of_siblings(self) -> str | None:
        if self._config.keys.sharing:
            return None
        signs = {
            "keys.shared_identity is set": self._config.keys.shared_identity,
            "fpac.siblings lists it": self._config.fpac.siblings,
            "BGP has shown its route": self._keys.sibling_seen,
        }
        return next((sign for sign, present in signs.items() if present), None)
