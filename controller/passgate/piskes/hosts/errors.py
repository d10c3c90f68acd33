"""Checking a router's ICMP error on the host that it was sent to."""

import time
from collections.abc import Callable

from passgate.piskes.client import KeyClient, Wanted
from passgate.piskes.hosts.datagrams import parse_host
from passgate.piskes.hosts.guards import CAPACITY, WINDOW_SECONDS, Fetcher, RejectedError, ReplayMemory
from passgate.wire.model import icmp
from passgate.wire.model.ip import Packet
from passgate.wire.piskes.hierarchy import SCMP
from passgate.wire.piskes.hosts.signed_error import Signature


class ErrorChecker:
    def __init__(
        self, keys: KeyClient, *, window: float = WINDOW_SECONDS, clock: Callable[[], float] = time.time
    ) -> None:
        self._fetcher = Fetcher(keys, clock)
        self._seen = ReplayMemory(window, CAPACITY, clock, not_before=0)

    def verify(self, message: bytes, router: str, local: str) -> int:
        """The AS of the router that sent `message`, an error from its ICMP type on. Raises RejectedError."""
        source, destination = parse_host(router), parse_host(local)
        if source.version != destination.version:
            raise RejectedError("bad_format")
        error = Packet.new(source, destination, icmp.PROTOCOL[source.version], message)
        if error.stated_size != error.size or not (signature := Signature.find(error)):
            raise RejectedError("unauthenticated")
        self._seen.require_recent(signature.milliseconds)
        grant = self._fetcher.get(Wanted.as_host(source, SCMP, destination), signature.milliseconds / 1000)
        if grant.peer_as != signature.asn:
            raise RejectedError("wrong_origin")
        if not signature.vouches_for(error, grant.key, translated=grant.host != destination):
            raise RejectedError("bad_mac")
        self._seen.admit(signature.mac, signature.milliseconds)
        return signature.asn
