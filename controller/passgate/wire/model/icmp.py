"""ICMP errors in both families."""

import struct

from passgate.wire.model.ip import FIXED_HEADER, Address, Packet, checksum, ones_sum, put

HEADER = 8

# By IP version.
PROTOCOL = {4: 1, 6: 58}
SMALLEST_MTU = {4: 68, 6: 1280}
_ERROR_TYPES = {4: (3, 11, 12), 6: (1, 2, 3, 4)}
_LARGEST_ERROR = {4: 576, 6: 1280}


def is_error(version: int, protocol: int, message: bytes) -> bool:
    return protocol == PROTOCOL[version] and len(message) > 0 and message[0] in _ERROR_TYPES[version]


def is_too_big(version: int, message: bytes) -> bool:
    return message.startswith(b"\x03\x04" if version == 4 else b"\x02")


def checksum_is_right(carrier: Packet, message: bytes) -> bool:
    return ones_sum(_pseudo_header(carrier, message) + message) == 0xFFFF


def with_checksum(carrier: Packet, message: bytes) -> bytes:
    return put(message, 2, checksum(_pseudo_header(carrier, message) + put(message, 2, bytes(2))))


def too_big(sender: Address, offender: Packet, mtu: int) -> Packet:
    version = offender.version
    kind = (3, 4) if version == 4 else (2, 0)
    quote = bytes(offender)[: _LARGEST_ERROR[version] - FIXED_HEADER[version] - HEADER]
    message = struct.pack("!BBHI", *kind, 0, max(mtu, SMALLEST_MTU[version])) + quote
    carrier = Packet.new(sender, offender.source, PROTOCOL[version], message)
    return carrier.with_payload(with_checksum(carrier, message))


def quote_length(version: int, message: bytes) -> int:
    """The quote's length in bytes as RFC 4884 states it, or zero."""
    if version == 4:
        return message[5] * 4
    return message[4] * 8 if message[0] in (1, 3) else 0


def with_lower_mtu(version: int, message: bytes, amount: int) -> bytes:
    if not is_too_big(version, message):
        return message
    start = 6 if version == 4 else 4
    mtu = max(int.from_bytes(message[start:HEADER]) - amount, SMALLEST_MTU[version])
    return put(message, start, mtu.to_bytes(HEADER - start))


def _pseudo_header(carrier: Packet, message: bytes) -> bytes:
    return carrier.pseudo_header(PROTOCOL[6], len(message)) if carrier.version == 6 else b""
