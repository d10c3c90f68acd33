"""The client's side: it vouches for what the stock client sends, and takes the certificate from each ACK."""

from collections import deque
from collections.abc import Callable

from passgate.lan.cll.dhcp.rules import (
    SECOND,
    Reason,
    demand,
    envelope_of,
    message_in,
    message_of,
    plain_frame,
)
from passgate.wire.lan.certificate import Certificate, is_vouched_for
from passgate.wire.lan.dhcp import FROM_CLIENT, FROM_SERVER, Envelope, Type

_QUESTIONS = 8  # the last so many may still be answered
_ANSWERS = 8 * _QUESTIONS


class Client:
    """`from_stack` and `from_wire` take Unix nanoseconds, and return a frame or raise RefusedError."""

    def __init__(
        self, base: Certificate, key: bytes, authority: bytes, adopt: Callable[[list[Certificate]], None]
    ) -> None:
        self.certificate = base
        self._key, self._authority, self._adopt = key, authority, adopt
        self._asked: deque[int] = deque(maxlen=_QUESTIONS)
        self._answers: deque[bytes] = deque(maxlen=_ANSWERS)

    def from_stack(self, frame: bytes, now: int) -> bytes:
        message = message_in(frame)
        demand(message.from_client and message.type in (Type.DISCOVER, Type.REQUEST), Reason.FORBIDDEN)
        demand(message.client_mac == self.certificate.mac, Reason.INCONSISTENT)
        # Each is larger than the last, unless the clock has been set back by more than a moment.
        last = self._asked[-1] if self._asked else 0
        self._asked.append(last + 1 if 0 <= last - now < SECOND else now)
        return Envelope(
            frame[:6],
            self.certificate.mac,
            FROM_CLIENT,
            self._asked[-1],
            (self.certificate,),
            message.encode(),
        ).seal(self._key)

    def from_wire(self, frame: bytes, now: int) -> bytes:
        demand(frame[:6] == self.certificate.mac, Reason.NOT_FOR_US)
        envelope = envelope_of(frame)
        demand(envelope.direction == FROM_SERVER, Reason.NOT_FOR_US)
        demand(envelope.is_authentic(self._key), Reason.BAD_TAG)
        demand(envelope.timestamp in self._asked, Reason.UNSOLICITED)
        demand(envelope.tag not in self._answers, Reason.REPLAYED)
        message = message_of(envelope.packet)
        demand(not message.from_client and message.client_mac == self.certificate.mac, Reason.INCONSISTENT)
        if message.type == Type.ACK:
            credential = list(envelope.certificates)
            demand(self.may_use(credential, now), Reason.BAD_LEASE)
            demand(credential[0].address == message.given_address, Reason.BAD_LEASE)
            # Before the stack hears of its address, so that its first packet can already be sent.
            self._adopt(credential)
        self._answers.append(envelope.tag)
        return plain_frame(envelope, message)

    def may_use(self, credential: list[Certificate], now: int) -> bool:
        if len(credential) != 2:
            return False
        lease, base = credential[0], self.certificate
        ours = (lease.mac, lease.public_key) == (base.mac, base.public_key)
        return ours and now < lease.valid_until * SECOND and is_vouched_for(credential, self._authority)
