"""Changes to a recorded IPv4 frame of `numbered.send` that leave Passport's MACs and all checksums right."""

import random
import struct

from passgate.lab.traffic.numbered import MARK, SPARE_OFFSET

IP = 14
TOS, TTL, PROTOCOL, CHECKSUM, OPTIONS = IP + 1, IP + 8, IP + 9, IP + 10, IP + 20
SHIM_PROTOCOL, FLAG_D = 253, 0x20
FPAC_OPTION, FPAC_NAME_BYTES = 30, 4


def change_ttl(frame: bytearray, chance: random.Random) -> None:
    frame[TTL] = chance.randrange(65, 256)
    mend_checksum(frame)


def change_dscp(frame: bytearray, chance: random.Random) -> None:
    frame[TOS] = chance.randrange(1, 64) << 2
    mend_checksum(frame)


def change_payload(frame: bytearray, _: random.Random) -> None:
    at = frame.rindex(MARK) + SPARE_OFFSET
    frame[at : at + 4] = frame[at + 2 : at + 4] + frame[at : at + 2]


def demote(frame: bytearray, _: random.Random) -> None:
    """Sets the shim's flag D, if there is a shim."""
    if frame[PROTOCOL] == SHIM_PROTOCOL:
        frame[_header_end(frame)] |= FLAG_D


def forge_code(frame: bytearray, chance: random.Random) -> None:
    """Guesses a new FPAC code for the same reservation, if there is a code."""
    if _header_end(frame) > OPTIONS and frame[OPTIONS] == FPAC_OPTION:
        start, end = OPTIONS + FPAC_NAME_BYTES, OPTIONS + frame[OPTIONS + 1]
        frame[start:end] = chance.randbytes(end - start)
        mend_checksum(frame)


def _header_end(frame: bytearray) -> int:
    return IP + 4 * (frame[IP] & 0x0F)


def mend_checksum(frame: bytearray) -> None:
    struct.pack_into("!H", frame, CHECKSUM, 0)
    # 2^16 is 1 modulo 0xFFFF, so the remainder of the whole header is the ones' complement sum of its words.
    struct.pack_into("!H", frame, CHECKSUM, -int.from_bytes(frame[IP : _header_end(frame)]) % 0xFFFF)
