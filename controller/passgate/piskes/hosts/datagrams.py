"""Making and checking authenticated UDP payloads, with no socket. Safe to share among threads."""

import secrets
import struct
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from ipaddress import ip_address

from passgate.errors import UserError
from passgate.piskes.client import KeyClient
from passgate.piskes.delegation import Delegation
from passgate.piskes.hosts.guards import CAPACITY, WINDOW_SECONDS, RejectedError, ReplayMemory
from passgate.piskes.hosts.keys import Derived, Fetched
from passgate.wire.piskes.hierarchy import HOSTS, MAX_PROTOCOL, Host, unmapped
from passgate.wire.piskes.hosts import datagram as wire

Address = tuple[str, int]

MAX_DATA = 65535 - 20 - wire.OVERHEAD - wire.UDP_HEADER - wire.SEALING_OVERHEAD


def parse_host(text: str) -> Host:
    try:
        return unmapped(ip_address(text))
    except ValueError:
        raise UserError(f"{text!r} is not an IP address") from None


@dataclass(frozen=True, slots=True)
class Datagram:
    """A datagram that has proved its sender."""

    data: bytes = field(repr=False)
    source: Address  # behind a NAT, the NAT's; the port is then not authenticated
    destination: Address
    asn: int  # the sender's
    sealed: bool  # it came encrypted
    our_key: bool  # our AS issued its key


class Authenticator:
    def __init__(
        self,
        keys: KeyClient | Delegation,
        *,
        protocol: int = HOSTS,
        public: Iterable[str] = (),
        window: float = WINDOW_SECONDS,
        capacity: int = CAPACITY,
        not_before: float | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """With a Delegation, keys are derived on the fly, and `public` has the addresses of any NAT in front.

        The replay memory does not outlive the object, so datagrams made before `not_before` are stale. By
        default that is now.
        """
        if not 0 < protocol <= MAX_PROTOCOL:
            raise UserError(f"protocol {protocol} is not from 1 to {MAX_PROTOCOL}")
        outside = [parse_host(it) for it in public]
        if isinstance(keys, KeyClient) and outside:
            raise UserError("`public` is for a Delegation: a KeyClient learns it from the key server")
        self._keys = (
            Fetched(keys, protocol, clock)
            if isinstance(keys, KeyClient)
            else Derived(keys, protocol, outside)
        )
        self._seen = ReplayMemory(window, capacity, clock, clock() if not_before is None else not_before)
        self._clock = clock

    def protect(self, data: bytes, source: Address, destination: Address, *, seal: bool = False) -> bytes:
        """The UDP payload that carries `data`. With `seal` it is encrypted too. May raise NoKeyError."""
        return self._protect(data, source, destination, seal, ours=False)

    def protect_reply(self, data: bytes, request: Datagram) -> bytes:
        """Under the request's key, which its sender has already, and sealed if the request was."""
        return self._protect(data, request.destination, request.source, request.sealed, request.our_key)

    def verify(self, payload: bytes, source: Address, destination: Address) -> Datagram:
        """Takes a UDP payload with the addresses that it came with. Raises RejectedError."""
        claim = wire.Payload.parse(payload)
        if not claim:
            raise RejectedError("unauthenticated")
        known = wire.OWN | wire.TRANSLATED | wire.SEALED
        if claim.flags & ~known or claim.protocol != wire.UDP or len(claim.body) < wire.UDP_HEADER:
            raise RejectedError("bad_format")
        source_port, destination_port, length = struct.unpack_from("!HHH", claim.body)
        if length != len(claim.body):
            raise RejectedError("bad_format")
        self._seen.require_recent(claim.milliseconds)

        local, peer = parse_host(destination[0]), parse_host(source[0])
        binding = self._keys.to_receive(local, peer, not claim.flags & wire.OWN, claim.milliseconds / 1000)
        if binding.peer_as != claim.asn:  # any AS can mint keys for any address
            raise RejectedError("wrong_origin")
        if not claim.is_signed_with(binding.key):
            raise RejectedError("bad_mac")
        if (source_port != source[1] and not claim.flags & wire.TRANSLATED) or (
            destination_port != destination[1] and not binding.translated
        ):
            raise RejectedError("wrong_port")
        if source[1] == 0:  # a reply to it would fail
            raise RejectedError("wrong_port")
        sealed = bool(claim.flags & wire.SEALED)
        data = claim.opened(binding.key) if sealed else claim.body[wire.UDP_HEADER :]
        if data is None:
            raise RejectedError("bad_format")
        self._seen.admit(claim.mac, claim.milliseconds)
        ends = (str(peer), source[1]), (str(local), destination[1])
        return Datagram(data, *ends, claim.asn, sealed, binding.ours)

    def _protect(self, data: bytes, source: Address, destination: Address, seal: bool, ours: bool) -> bytes:
        if len(data) > MAX_DATA:
            raise UserError(f"{len(data)} bytes are more than a datagram's limit of {MAX_DATA}")
        ports = source[1], destination[1]
        if not all(0 <= port < 2**16 for port in ports):
            raise UserError(f"{source[1]} and {destination[1]} are not both ports")
        local, peer = parse_host(source[0]), parse_host(destination[0])
        if local.version != peer.version:
            raise UserError(f"{local} and {peer} are of different IP versions")
        now = int(self._clock() * 1000)
        binding = self._keys.to_send(local, peer, ours, now / 1000)
        flags = wire.OWN * binding.ours | wire.TRANSLATED * binding.translated
        # Random, because all hosts behind a NAT have the same key.
        payload = wire.Payload(flags, wire.UDP, now, binding.local_as, secrets.randbits(32), b"")
        if seal:
            payload = payload.sealed(binding.key, ports, data)
        else:
            payload = replace(payload, body=wire.udp(*ports, data))
        return bytes(payload.signed(binding.key))
