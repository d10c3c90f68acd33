"""The EDNS(0) option that authenticates DNS messages, on their bytes (docs/dns-guard.md, "The option")."""

import hmac
import struct
from dataclasses import dataclass
from enum import IntEnum

from passgate.wire.keys import cmac

OPTION_CODE = 65053
OPTION_BYTES = 32  # with its code and length
MAC_BYTES = 16
HEADER_BYTES = 12
DEFAULT_UDP_SIZE = 1232

_OPT = 41
_OPT_BYTES = 11
_FIELDS_BYTES = 12
_MAX_NAME_BYTES = 255
_MAX_MESSAGE_BYTES = 0xFFFF


class MessageError(ValueError):
    """A message that is malformed, or not authentic."""


class UnsignedError(MessageError):
    """A well-formed message without the option."""


class Refusal(IntEnum):
    """What a guard tells a client whose query it refused. Anyone can forge that."""

    BAD_MAC = 1
    BAD_TIME = 2
    NO_SECRET = 3
    WRONG_ORIGIN = 4
    RESTARTED = 5

    @property
    def advice(self) -> str:
        return {
            Refusal.BAD_MAC: "the MAC is wrong: is the key for the address that the server sees?",
            Refusal.BAD_TIME: "the two clocks are too far apart",
            Refusal.NO_SECRET: "the guard has no secret value for this time",
            Refusal.WRONG_ORIGIN: "the guard does not know this address as one of our AS's",
            Refusal.RESTARTED: "the guard has only just started",
        }[self]


@dataclass(frozen=True, slots=True)
class Option:
    length: int
    asn: int
    timestamp: int  # Unix milliseconds
    mac: bytes


@dataclass(frozen=True, slots=True)
class Layout:
    """Where a well-formed message's parts lie."""

    question_end: int
    has_opt: bool
    opt: int | None  # where the OPT record starts, if it is the last record
    last_option: tuple[int, bytes] | None  # that record's last option: its code and its data


def _field(message: bytes, at: int) -> int:
    if at + 2 > len(message):
        raise MessageError("the message is cut short")
    return int.from_bytes(message[at : at + 2])


def _skip_name(message: bytes, start: int, *, pointers: bool) -> int:
    """A pointer ends a name and is never followed, so it cannot loop."""
    at = start
    while at < len(message) and at - start < _MAX_NAME_BYTES:
        size = message[at]
        if size == 0:
            return at + 1
        if size >= 0xC0 and pointers:
            return at + 2
        if size > 63:
            break
        at += 1 + size
    raise MessageError("a name is malformed")


def question_end(message: bytes) -> int:
    questions = _field(message, 4)
    if questions > 1:
        raise MessageError("there is more than one question")
    end = _skip_name(message, HEADER_BYTES, pointers=False) + 4 if questions else HEADER_BYTES
    if end > len(message):
        raise MessageError("the message is cut short")
    return end


def layout(message: bytes) -> Layout:
    at = question_end(message)
    counts = [_field(message, place) for place in (6, 8, 10)]
    has_opt, opt = False, None
    for number in range(sum(counts)):
        fields = _skip_name(message, at, pointers=True)
        is_opt = fields == at + 1 and _field(message, fields) == _OPT and number >= sum(counts[:2])
        has_opt, opt = has_opt or is_opt, at if is_opt else None
        at = fields + 10 + _field(message, fields + 8)
    last = None
    if opt is not None and at == len(message):
        at = opt + _OPT_BYTES
        while at < len(message):
            code, end = _field(message, at), at + 4 + _field(message, at + 2)
            last, at = (code, message[at + 4 : end]), end
    if at != len(message):
        raise MessageError("the message does not end with its last record")
    return Layout(question_end(message), has_opt, opt, last)


def _our_data(message: bytes) -> bytes:
    last = layout(message).last_option
    return last[1] if last and last[0] == OPTION_CODE else b""


def read_option(message: bytes) -> Option:
    data = _our_data(message)
    if len(data) != _FIELDS_BYTES + MAC_BYTES:
        raise UnsignedError("the message is not authenticated")
    length, asn = struct.unpack("!HI", data[:6])
    return Option(length, asn, int.from_bytes(data[6:12]), data[12:])


def refusal(message: bytes) -> Refusal | None:
    data = _our_data(message)
    return next((cause for cause in Refusal if data == bytes([cause])), None)


def _with_option(message: bytes, asn: int, timestamp: int) -> bytes:
    """All but the MAC."""
    found = layout(message)
    if found.opt is None and found.has_opt:
        raise MessageError("the OPT record is not the last")
    if len(message) + OPTION_BYTES + (0 if found.has_opt else _OPT_BYTES) > _MAX_MESSAGE_BYTES:
        raise MessageError("the message is too long")
    out, opt = bytearray(message), found.opt
    if opt is None:
        opt = len(out)
        out[10:12] = (_field(message, 10) + 1).to_bytes(2)
        out += struct.pack("!BHHIH", 0, _OPT, DEFAULT_UDP_SIZE, 0, 0)
    length = len(out) + OPTION_BYTES
    out[opt + 9 : opt + _OPT_BYTES] = (length - opt - _OPT_BYTES).to_bytes(2)
    out += struct.pack("!HHHI", OPTION_CODE, OPTION_BYTES - 4, length, asn) + timestamp.to_bytes(6)
    return bytes(out)


def _mac(key: bytes, unsealed: bytes, query_mac: bytes, whole: bool) -> bytes:
    covered = unsealed if whole else unsealed[:HEADER_BYTES] + unsealed[-_FIELDS_BYTES:]
    return cmac(key, covered + query_mac)


def _check(message: bytes, key: bytes, query_mac: bytes, whole: bool) -> Option:
    option = read_option(message)
    expected = _mac(key, message[:-MAC_BYTES], query_mac, whole)
    if not hmac.compare_digest(option.mac, expected) or option.length != len(message):
        raise MessageError("the MAC is wrong")
    if bool(message[2] & 0x80) != bool(query_mac):
        raise MessageError("a query and a response are mixed up")
    return option


def without_option(message: bytes) -> bytes:
    """For a message that has it."""
    opt = layout(message).opt
    assert opt is not None
    size = _field(message, opt + 9) - OPTION_BYTES
    return message[: opt + 9] + size.to_bytes(2) + message[opt + _OPT_BYTES : -OPTION_BYTES]


def sign_query(query: bytes, key: bytes, asn: int, timestamp: int, *, whole: bool = True) -> bytes:
    """Adds the option, and an OPT record if need be. `key` must be the one in force at `timestamp`, in Unix
    milliseconds. Sign each retransmission anew: the same bytes again are a replay.

    Without `whole` the MAC is the paper's, which leaves out the question and the answers.
    """
    unsealed = _with_option(query, asn, timestamp)
    return unsealed + _mac(key, unsealed, b"", whole)


def check_query(signed: bytes, key: bytes, *, whole: bool = True) -> bytes:
    """Returns the query without the option. Its age and its origin are the caller's to judge."""
    _check(signed, key, b"", whole)
    return without_option(signed)


def sign_response(response: bytes, signed_query: bytes, key: bytes, *, whole: bool = True) -> bytes:
    asked = read_option(signed_query)
    unsealed = _with_option(response, asked.asn, asked.timestamp)
    return unsealed + _mac(key, unsealed, asked.mac, whole)


def check_response(signed: bytes, signed_query: bytes, key: bytes, *, whole: bool = True) -> bytes:
    """Returns the response without the option, if the server gave it to this very query."""
    _check(signed, key, read_option(signed_query).mac, whole)
    asked, answered = (it[HEADER_BYTES : question_end(it)].lower() for it in (signed_query, signed))
    is_bare_error = not answered and signed[3] & 0x0F and not _field(signed, 6)
    if asked != answered and not is_bare_error:
        raise MessageError("the response is to another question")
    return without_option(signed)
