"""The two ways in which a host comes by its host-host keys."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from passgate.piskes.client import KeyClient, NoKeyError, NotDeployedError, Wanted
from passgate.piskes.delegation import Delegation
from passgate.piskes.hosts.guards import Fetcher, RejectedError
from passgate.wire.piskes.hierarchy import Host, Secret


class Binding(NamedTuple):
    key: Secret
    ours: bool  # our AS issues it
    local_as: int
    peer_as: int
    translated: bool  # the peer sees another address than ours


class Fetched:
    """Asks the key server once for each peer and epoch."""

    def __init__(self, keys: KeyClient, protocol: int, clock: Callable[[], float]) -> None:
        self._keys, self._protocol, self._fetcher = keys, protocol, Fetcher(keys, clock)

    def to_send(self, local: Host, peer: Host, ours: bool, at: float) -> Binding:
        return self._bind(local, peer, ours, at, rationed=False)

    def to_receive(self, local: Host, peer: Host, ours: bool, at: float) -> Binding:
        return self._bind(local, peer, ours, at, rationed=True)

    def _bind(self, local: Host, peer: Host, ours: bool, at: float, rationed: bool) -> Binding:
        wanted = (Wanted.from_host if ours else Wanted.to_host)(peer, self._protocol, local)
        grant = (self._fetcher if rationed else self._keys).get(wanted, at)
        return Binding(grant.key, ours, grant.local_as, grant.peer_as, grant.host != local)


class Derived:
    """Derives each key from a delegated secret, and keeps nothing."""

    def __init__(self, secrets: Delegation, protocol: int, public: Iterable[Host]) -> None:
        self._secrets, self._protocol = secrets, protocol
        self._public = {address.version: address for address in public}

    def to_send(self, local: Host, peer: Host, ours: bool, at: float) -> Binding:
        """As a middlebox does, it makes do with our key while the peer's is not here."""
        if (peer_as := self._secrets.origin(peer)) is None:
            raise NotDeployedError("not_deployed", f"{peer} is in no AS that has PISKES")
        binding = self._bind(local, peer, peer_as, ours, at) or self._bind(local, peer, peer_as, True, at)
        if not binding:
            raise NoKeyError(f"no secret of protocol {self._protocol} is delegated for the time {at:.0f}")
        return binding

    def to_receive(self, local: Host, peer: Host, ours: bool, at: float) -> Binding:
        if (peer_as := self._secrets.origin(peer)) is None:
            raise RejectedError("wrong_origin")
        if not (binding := self._bind(local, peer, peer_as, ours, at)):
            raise RejectedError("no_key")
        return binding

    def _bind(self, local: Host, peer: Host, peer_as: int, ours: bool, at: float) -> Binding | None:
        first_level = (self._secrets.level1 if ours else self._secrets.fetched)(self._protocol, peer_as, at)
        if not first_level:
            return None
        public = self._public.get(local.version, local)
        key = first_level.host_host(self._protocol, *((public, peer) if ours else (peer, public)))
        return Binding(key, ours, self._secrets.asn, peer_as, local.version in self._public)
