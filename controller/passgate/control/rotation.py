"""Replaces our private value without losing a packet.

The new value is saved, given to the data plane, and advertised beside the old one. We go on stamping with the
old one for a hold-down, in which BGP carries the new one to every verifier. `identity.json` alone records how
far this has come, so a controller that restarts on the way just waits the hold-down again.
"""

import logging
import math
from dataclasses import replace

from passgate.control import state
from passgate.control.config import ControllerConfig
from passgate.control.keyring import KeyRing
from passgate.errors import UserError
from passgate.wire.keys import PrivateValue

log = logging.getLogger(__name__)

RETRY_SECONDS = 10


class Rotation:
    """`now` is monotonic time. `date` is Unix time, which outlasts a restart."""

    def __init__(self, config: ControllerConfig, keys: KeyRing) -> None:
        self._config = config
        self._keys = keys
        self._switch_at: float | None = None
        self._switched_on = 0.0

    @property
    def under_way(self) -> bool:
        return self._keys.identity.stamp_parity != self._keys.identity.parity

    def begin(self, date: float) -> None:
        """Raises UserError, and then nothing has changed."""
        former = self._keys.identity
        if sign := self._sign_of_siblings():
            raise UserError(
                f"another router of AS {former.asn} shares this identity ({sign}) and cannot follow"
            )
        if self.under_way:
            raise UserError("the last re-key is still in its hold-down")
        # The value that we drop gives its parity to the new one, so nobody may be using it any more.
        wait = max(former.serial, self._switched_on) + self._config.keys.min_rotation_seconds - date
        if former.old and wait > 0:
            raise UserError(f"the last re-key was too recent: try again in {math.ceil(wait)} s")
        serial = max(int(date), former.serial + 1)
        new = PrivateValue.generate()
        self._adopt(replace(former, serial=serial, parity=1 - former.parity, new=new, old=former.new))
        log.info("re-keying to %s", new.public.fingerprint)

    def tick(self, advertised: bool, now: float, date: float) -> None:
        """The hold-down starts afresh whenever the new value has been out of BGP."""
        if not (self.under_way and advertised):
            self._switch_at = None
        elif self._switch_at is None:
            self._switch_at = now + self._config.keys.hold_down_seconds
        elif now >= self._switch_at:
            self._switch_at = now + RETRY_SECONDS
            identity = self._keys.identity
            self._adopt(replace(identity, stamp_parity=identity.parity))
            self._switch_at, self._switched_on = None, date
            log.info("stamping with %s", identity.new.public.fingerprint)

    def _adopt(self, identity: state.Identity) -> None:
        state.save_identity(self._config.state_directory, identity)
        self._keys.change_identity(identity)

    def _sign_of_siblings(self) -> str | None:
        signs = {
            "keys.shared_identity is set": self._config.keys.shared_identity,
            "fpac.siblings lists it": self._config.fpac.siblings,
            "BGP has shown its route": self._keys.sibling_seen,
        }
        return next((sign for sign, present in signs.items() if present), None)
