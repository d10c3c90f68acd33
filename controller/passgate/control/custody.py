"""Our private values as they are on the disk, in the key ring, and in the attribute."""

from dataclasses import replace
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from passgate.control import state
from passgate.control.config import ControllerConfig
from passgate.control.keyring import KeyRing
from passgate.control.state import Identity
from passgate.control.status import Phase
from passgate.wire.attribute import KeyAttribute


class Health(NamedTuple):
    """How far this router has come with its present identity."""

    installed: bool  # the data plane has all its keys
    advertised: bool  # BGP carries what `Custody.offer` gives


def open_identity(config: ControllerConfig) -> Identity | None:
    """Makes one at the first start. A follower has none until its generator has sent one."""
    directory, sharing = config.state_directory, config.keys.sharing
    identity = state.load_identity(directory, config.asn)
    if identity or (sharing and not sharing.generates):
        return identity
    identity = Identity.generate(config.asn)
    if sharing:
        state.save_progress(directory, state.Progress(withheld=identity.serial))
    state.save_identity(directory, identity)
    return identity


class Custody:
    """Nothing is used before it is saved. A change raises UserError if it cannot be."""

    def __init__(self, config: ControllerConfig, keys: KeyRing) -> None:
        self._config = config
        self._keys = keys
        self.progress = state.load_progress(config.state_directory)

    @property
    def identity(self) -> Identity:
        return self._keys.identity

    @property
    def withheld(self) -> bool:
        """Some router of the AS may lack the new value, so no other AS may learn of it."""
        return self.progress.withheld == self.identity.serial

    @property
    def phase(self) -> Phase:
        if self.withheld:
            return "distributing"
        if self.identity.stamp_parity != self.identity.parity:
            return "hold_down"
        return "overlap" if self.identity.old else "steady"

    def note(self, **changes: float | None) -> None:
        progress = self.progress.model_copy(update=changes)
        if progress != self.progress:
            state.save_progress(self._config.state_directory, progress)
            self.progress = progress

    def adopt(self, identity: Identity) -> None:
        state.save_identity(self._config.state_directory, identity)
        self._keys.change_identity(identity)

    def attribute(self) -> KeyAttribute:
        identity, endpoints = self.identity, self._config.endpoints
        return KeyAttribute(
            asn=identity.asn,
            serial=identity.serial,
            parity=identity.parity,
            new=identity.new.public,
            old=identity.old.public if identity.old else None,
            endpoint4=next((it for it in endpoints if isinstance(it, IPv4Address)), None),
            endpoint6=next((it for it in endpoints if isinstance(it, IPv6Address)), None),
        )

    def offer(self) -> KeyAttribute | None:
        """What our routes are to carry: while the new value is withheld, the one before it."""
        if not self._config.advertise:
            return None
        whole = self.attribute()
        if not self.withheld:
            return whole
        if not whole.old:
            return None
        serial = self.progress.former_serial or whole.serial - 1
        return replace(whole, serial=serial, parity=1 - whole.parity, new=whole.old, old=None)
