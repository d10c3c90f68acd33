"""The shim's bytes, as docs/wire-format.md lays them out."""

import struct
from dataclasses import dataclass

DEFAULT_PROTOCOL = 253
# Parsers and guards give these a meaning of their own, so the shim cannot have one.
TAKEN_PROTOCOLS = (0, 1, 4, 6, 17, 41, 43, 44, 51, 58, 59, 60)
VERSION = 1
MAX_SLOTS = 32
FINISHED = 255
NONCE_COUNTER_BITS = 26
SEQUENCE_NUMBERS = 1 << 32
DESTINATION_MAC_SIZE = 8

# The flags of byte 0.
DEMOTED = 0x20
SOURCE_PARITY = 0x10
SEQUENCE = 0x08
TUNNEL = 0x04
FULL_PAYLOAD = 0x02
MAY_FRAGMENT = 0x01


def slot_size(count: int) -> int:
    return 8 if count == 1 else 4


def shim_size(flags: int, count: int) -> int:
    return 8 + (4 if flags & SEQUENCE else 0) + DESTINATION_MAC_SIZE + count * slot_size(count)


@dataclass(frozen=True)
class Shim:
    flags: int
    next_protocol: int
    nonce: int
    slots: tuple[bytes, ...]
    index: int = 0
    sequence: int = 0
    destination_mac: bytes = bytes(DESTINATION_MAC_SIZE)

    @classmethod
    def parse(cls, data: bytes) -> "Shim | None":
        """The version 1 shim that `data` starts with, if it is all there. The index is not judged."""
        if len(data) < 2 or data[0] >> 6 != VERSION or data[1] > MAX_SLOTS:
            return None
        flags, count = data[0] & 0x3F, data[1]
        end = shim_size(flags, count)
        if len(data) < end:
            return None
        mac = 12 if flags & SEQUENCE else 8
        first_slot, size = mac + DESTINATION_MAC_SIZE, slot_size(count)
        return cls(
            flags=flags,
            index=data[2],
            next_protocol=data[3],
            nonce=int.from_bytes(data[4:8]),
            sequence=int.from_bytes(data[8:mac]),
            destination_mac=data[mac:first_slot],
            slots=tuple(data[at : at + size] for at in range(first_slot, end, size)),
        )

    def __bytes__(self) -> bytes:
        fixed = struct.pack(
            "!BBBBI", self.first_byte, len(self.slots), self.index, self.next_protocol, self.nonce
        )
        sequence = self.sequence.to_bytes(4) if self.flags & SEQUENCE else b""
        return fixed + sequence + self.destination_mac + b"".join(self.slots)

    @property
    def first_byte(self) -> int:
        return VERSION << 6 | self.flags

    @property
    def size(self) -> int:
        return shim_size(self.flags, len(self.slots))

    @property
    def demoted(self) -> bool:
        return bool(self.flags & DEMOTED)

    @property
    def tunnel(self) -> bool:
        return bool(self.flags & TUNNEL)

    @property
    def source_parity(self) -> int:
        return 1 if self.flags & SOURCE_PARITY else 0

    @property
    def finished(self) -> bool:
        return self.index == FINISHED
