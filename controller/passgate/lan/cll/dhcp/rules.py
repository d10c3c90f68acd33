"""What the client's side and the server's have in common."""

from enum import StrEnum

from passgate.wire.lan.dhcp import IPV4_TYPE, Envelope, Message

SECOND = 10**9
_ETHERNET_BYTES = 14


class Reason(StrEnum):
    OK = "dhcp_ok"
    NOT_FOR_US = "dhcp_not_for_us"
    MALFORMED = "dhcp_malformed"
    BAD_TAG = "dhcp_bad_tag"
    BAD_CERTIFICATE = "dhcp_bad_certificate"
    STALE = "dhcp_stale"
    REPLAYED = "dhcp_replayed"
    UNSOLICITED = "dhcp_unsolicited"
    OVER_RATE = "dhcp_over_rate"
    INCONSISTENT = "dhcp_inconsistent"
    FORBIDDEN = "dhcp_forbidden"
    SECOND_LEASE = "dhcp_second_lease"
    TAKEN = "dhcp_taken"
    BAD_LEASE = "dhcp_bad_lease"
    FULL = "dhcp_full"
    FAILED = "dhcp_failed"


class RefusedError(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


def demand(condition: object, otherwise: Reason) -> None:
    if not condition:
        raise RefusedError(otherwise)


def envelope_of(frame: bytes) -> Envelope:
    try:
        return Envelope.decode(frame)
    except ValueError:
        raise RefusedError(Reason.MALFORMED) from None


def message_of(packet: bytes) -> Message:
    try:
        return Message.decode(packet)
    except ValueError:
        raise RefusedError(Reason.MALFORMED) from None


def message_in(plain_frame: bytes) -> Message:
    return message_of(plain_frame[_ETHERNET_BYTES:])


def plain_frame(envelope: Envelope, message: Message) -> bytes:
    """The stack gets what we understood, and not the bytes that came."""
    return envelope.destination + envelope.source + IPV4_TYPE + message.encode()
