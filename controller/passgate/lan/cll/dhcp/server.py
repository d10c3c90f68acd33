"""The server's side: it lets each enrolled host ask for one address, and certifies what the server grants."""

import itertools
import random
from dataclasses import dataclass, replace
from ipaddress import IPv4Address

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from passgate.lan.cll.dhcp.ledger import MAX_CLIENTS, Grant, Ledger
from passgate.lan.cll.dhcp.rules import (
    SECOND,
    Reason,
    RefusedError,
    demand,
    envelope_of,
    message_in,
    message_of,
    plain_frame,
)
from passgate.wire.lan.certificate import Certificate, is_vouched_for
from passgate.wire.lan.dhcp import (
    BROADCAST_MAC,
    EVERYWHERE,
    FROM_CLIENT,
    FROM_SERVER,
    NOWHERE,
    Envelope,
    Message,
    Option,
    Type,
    client_key,
)

# With these a client could pass for many, reach other pools, or have the server free its address early.
_REMOVED_OPTIONS = (Option.CLIENT_ID, Option.RELAY, Option.SUBNET, Option.LEASE_TIME)
_ANSWER_WITHIN = 5 * SECOND


@dataclass
class _Asker:
    """An enrolled host that has been heard lately."""

    timestamp: int
    base: Certificate | None = None
    busy_until: int = 0  # each message adds its share of a second
    wanted: IPv4Address | None = None  # in a REQUEST that the server has yet to answer
    wanted_until: int = 0
    misled: bool = False  # the server offered it an address that is certified for another


class Server:
    """`from_stack` and `from_wire` take Unix nanoseconds, and return a frame or raise RefusedError."""

    def __init__(
        self,
        certificate: Certificate,
        key: Ed25519PrivateKey,
        master: bytes,
        authority: bytes,
        ledger: Ledger,
        skew: int,
        rate: int,
    ) -> None:
        self.certificate, self.ledger = certificate, ledger
        self._key, self._master, self._authority = key, master, authority
        self._skew, self._rate = skew, rate  # seconds, and messages a second from one client
        self._askers: dict[bytes, _Asker] = {}

    def from_wire(self, frame: bytes, now: int) -> bytes:
        demand(frame[:6] in (BROADCAST_MAC, self.certificate.mac), Reason.NOT_FOR_US)
        envelope = envelope_of(frame)
        demand(envelope.direction == FROM_CLIENT, Reason.NOT_FOR_US)
        asker = self._authenticate(envelope, now)
        message = message_of(envelope.packet)
        # A DECLINE would take any address out of the pool, and a RELEASE would free one that is certified.
        demand(message.from_client and message.type in (Type.DISCOVER, Type.REQUEST), Reason.FORBIDDEN)
        demand(message.option(Option.OVERLOAD) is None, Reason.FORBIDDEN)
        held = self._held_by(envelope.source, now)
        demand(
            message.client_mac == envelope.source
            and message.relay_address == NOWHERE
            and {message.source, message.client_address} <= {NOWHERE, held}
            and message.destination in (EVERYWHERE, self.certificate.address),
            Reason.INCONSISTENT,
        )
        if message.type == Type.REQUEST:
            self._admit_request(message, asker, held, now)
        elif address := held or (self._free_address(message.client_mac, now) if asker.misled else None):
            message = message.with_option(Option.ADDRESS, address.packed)
        return plain_frame(envelope, message.without(*_REMOVED_OPTIONS))

    def from_stack(self, frame: bytes, now: int) -> bytes:
        message = message_in(frame)
        demand(not message.from_client and message.type in (Type.OFFER, Type.ACK, Type.NAK), Reason.FORBIDDEN)
        # A server that also routes passes on what anyone beyond it sends to a client's port.
        demand(message.source == self.certificate.address, Reason.INCONSISTENT)
        mac = message.client_mac
        asker = self._askers.get(mac)
        if not asker or not (base := asker.base):
            raise RefusedError(Reason.UNSOLICITED)
        credential: tuple[Certificate, ...] = ()
        if message.type != Type.OFFER:
            asker.wanted = None
        if message.type != Type.NAK:
            address = message.given_address
            demand(self.certificate.in_pool(address), Reason.BAD_LEASE)
            asker.misled = not self.ledger.is_free(address, mac, now // SECOND)
            demand(not asker.misled, Reason.TAKEN)
            demand(self._held_by(mac, now) in (None, address), Reason.SECOND_LEASE)
        if message.type == Type.ACK:
            message, lease = self._certify(message, base, asker.timestamp, now // SECOND)
            credential = (lease, self.certificate)
        envelope = Envelope(
            mac, self.certificate.mac, FROM_SERVER, asker.timestamp, credential, message.encode()
        )
        return envelope.seal(client_key(self._master, base))

    def _authenticate(self, envelope: Envelope, now: int) -> _Asker:
        """A stranger costs one key derivation and one HMAC, and changes nothing."""
        (base,) = envelope.certificates
        demand(envelope.is_authentic(client_key(self._master, base)), Reason.BAD_TAG)
        demand(base.mac == envelope.source, Reason.INCONSISTENT)
        current = base.valid_from - self._skew <= now // SECOND < base.valid_until
        demand(current and not base.address, Reason.BAD_CERTIFICATE)
        demand(abs(envelope.timestamp - now) <= self._skew * SECOND, Reason.STALE)
        asker = self._asker(base.mac, now)
        # A time that could not be accepted now was stored under a wrong clock, and must not bar the client.
        used = envelope.timestamp <= asker.timestamp <= now + 2 * self._skew * SECOND
        demand(not used, Reason.REPLAYED)
        asker.timestamp = envelope.timestamp
        busy_until = min(max(asker.busy_until, now), now + SECOND) + SECOND // self._rate
        demand(busy_until <= now + SECOND, Reason.OVER_RATE)
        asker.busy_until = busy_until
        demand(base == asker.base or is_vouched_for([base], self._authority), Reason.BAD_CERTIFICATE)
        asker.base = base
        return asker

    def _asker(self, mac: bytes, now: int) -> _Asker:
        if mac not in self._askers:
            if len(self._askers) >= MAX_CLIENTS:
                stale = now - self._skew * SECOND
                self._askers = {other: it for other, it in self._askers.items() if it.timestamp >= stale}
            demand(len(self._askers) < MAX_CLIENTS, Reason.FULL)
            grant = self.ledger.last_of(mac)
            self._askers[mac] = _Asker(grant.timestamp if grant else 0)
        return self._askers[mac]

    def _admit_request(self, message: Message, asker: _Asker, held: IPv4Address | None, now: int) -> None:
        """Asked for another address, a server would free the first, whose certificate still runs."""
        named = message.option(Option.ADDRESS)
        address = IPv4Address(named) if named else message.client_address
        awaited = asker.wanted if now < asker.wanted_until else None
        demand((held or awaited) in (None, address), Reason.SECOND_LEASE)
        demand(self.ledger.is_free(address, message.client_mac, now // SECOND), Reason.TAKEN)
        asker.wanted, asker.wanted_until = address, now + _ANSWER_WITHIN

    def _held_by(self, mac: bytes, now: int) -> IPv4Address | None:
        return self.ledger.address_of(mac, now // SECOND)

    def _free_address(self, mac: bytes, now: int) -> IPv4Address | None:
        """For a server that has lost its leases, and would offer the same taken address for ever."""
        assert self.certificate.pool
        first, last = map(int, self.certificate.pool)
        start = random.randint(first, last)
        pool = map(IPv4Address, itertools.chain(range(start, last + 1), range(first, start)))
        return next((it for it in pool if self.ledger.is_free(it, mac, now // SECOND)), None)

    def _certify(
        self, ack: Message, base: Certificate, timestamp: int, seconds: int
    ) -> tuple[Message, Certificate]:
        granted = int.from_bytes(ack.option(Option.LEASE_TIME) or b"")
        until = min(seconds + granted, base.valid_until, self.certificate.valid_until)
        demand(until > seconds, Reason.BAD_LEASE)
        if until < seconds + granted:  # else the client would renew only after its certificate had ended
            ack = ack.without(Option.RENEWAL_TIME, Option.REBINDING_TIME)
            ack = ack.with_option(Option.LEASE_TIME, (until - seconds).to_bytes(4))
        grant = Grant(mac=base.mac.hex(":"), address=ack.given_address, until=until, timestamp=timestamp)
        self.ledger.record(grant, forget_before=seconds - 2 * self._skew)
        lease = replace(base, address=ack.given_address, valid_from=seconds, valid_until=until, lease=True)
        return ack, lease.signed_by(self._key)
