"""The FPAC option's bytes, as docs/fpac.md lays them out."""

import struct
from dataclasses import dataclass

OPTION_TYPE = 30
VERSION = 1
# The size of the block Z, by profile.
BLOCK_SIZE = {"aes": 16, "blowfish": 8}
_FIXED = 8
_EPOCH = 0x2000
_NUMBER = 0x1FFF


@dataclass(frozen=True)
class Code:
    epoch: int
    number: int  # the reservation's
    nonce: bytes  # X
    block: bytes  # Z

    @classmethod
    def parse(cls, option: bytes) -> "Code | None":
        """`option` is one whole option of either family."""
        if option[0] != OPTION_TYPE or len(option) - _FIXED not in BLOCK_SIZE.values():
            return None
        word = int.from_bytes(option[2:4])
        if word >> 14 != VERSION:
            return None
        return cls(1 if word & _EPOCH else 0, word & _NUMBER, option[4:_FIXED], option[_FIXED:])

    def option(self, ip_version: int) -> bytes:
        """IPv4 counts the type and length bytes in the length, and IPv6 does not."""
        length = self.size - (2 if ip_version == 6 else 0)
        word = VERSION << 14 | self.epoch * _EPOCH | self.number
        return struct.pack("!BBH", OPTION_TYPE, length, word) + self.nonce + self.block

    @property
    def size(self) -> int:
        return _FIXED + len(self.block)
