"""Makes hostile frames out of those that leave by one device. It holds no key."""

import random
import time
from bisect import bisect
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from ipaddress import ip_address

from passgate.lab.traffic.soak.frames import (
    HONEST,
    IP,
    IPV4,
    REPLAYED,
    Headers,
    Kind,
    Label,
    headers_of,
    label_of,
    relabelled,
    shim_of,
)
from passgate.lab.traffic.tamper import mend_checksum
from passgate.wire.shim import DEFAULT_PROTOCOL, FINISHED, MAX_SLOTS, SEQUENCE, SOURCE_PARITY, Shim

RECENT_FRAMES = 4096
SAMPLED_FRAMES = 1024  # of the whole run
SAMPLED_SHARE = 0.25  # of the late replays
PROMPT_SECONDS = 0.5
LATE_SECONDS = 60
SEQUENCE_NUMBERS_PER_SECOND = 100
LOCAL_ETHERTYPE = b"\x88\xb5"
# Where the nonce and the block of an FPAC code lie, in IPv4 and in IPv6.
IPV4_CODE, IPV6_CODE = slice(IP + 24, IP + 44), slice(IP + 46, IP + 66)


class Forger:
    """For each destination, `victims` has a source in another AS, and `insiders` one in its own."""

    def __init__(
        self, victims: Mapping[str, str], insiders: Mapping[str, str], chance: random.Random
    ) -> None:
        self._victims, self._insiders = (
            {ip_address(destination).packed: ip_address(source).packed for destination, source in it.items()}
            for it in (victims, insiders)
        )
        self._chance = chance
        self._plain: dict[bytes, bytes] = {}  # the latest frame without a shim to each destination
        self._recent: deque[tuple[float, bytes]] = deque(maxlen=RECENT_FRAMES)
        self._sample: list[tuple[float, bytes]] = []
        self._recorded = 0

    def record(self, frame: bytes, now: float) -> None:
        label, headers = label_of(frame), headers_of(frame)
        if not label or not headers or label.kind not in HONEST:
            return
        if not shim_of(frame):
            self._plain[frame[headers.destination]] = frame
            return
        self._recent.append((now, frame))
        self._recorded += 1
        if len(self._sample) < SAMPLED_FRAMES:
            self._sample.append((now, frame))
        elif (place := self._chance.randrange(self._recorded)) < SAMPLED_FRAMES:
            self._sample[place] = (now, frame)

    def make(self, kind: Kind, now: float) -> bytearray | None:
        """None until it has seen a frame to make it from."""
        original = self._original(kind, now)
        if not original or not (headers := headers_of(original)):
            return None
        frame = relabelled(original, kind)
        if kind in REPLAYED:
            return frame
        if kind in (Kind.UNSOUND, Kind.NOT_IP):
            return self._break(frame, kind)
        if kind in (Kind.ALTERED_SHIM, Kind.FORGED_CODE):
            self._alter(frame, headers)
        else:
            sources = self._insiders if kind is Kind.OWN_SOURCE else self._victims
            frame[headers.source] = sources[original[headers.destination]]
        if kind in (Kind.FORGED_SHIM, Kind.BAD_SHIM):
            self._add_shim(frame, headers, well_formed=kind is Kind.FORGED_SHIM)
        if kind is Kind.FORGED_CODE:
            code = IPV4_CODE if _is_ipv4(frame) else IPV6_CODE
            if headers.end < code.stop:
                return None
            frame[code] = self._chance.randbytes(code.stop - code.start)
        _mend(frame)
        return frame

    def _original(self, kind: Kind, now: float) -> bytes | None:
        chance = self._chance
        if kind not in (*REPLAYED, Kind.ALTERED_SHIM, Kind.FORGED_CODE):
            return chance.choice(list(self._plain.values())) if self._plain else None
        if not self._recent:
            return None
        if kind is Kind.PROMPT_REPLAY:
            moment, frame = self._recent[-1]
            return frame if now - moment < PROMPT_SECONDS else None
        # The others are too old to overtake their originals, whose FPAC codes they would use up.
        if kind is Kind.LATE_REPLAY and chance.random() < SAMPLED_SHARE:
            moment, frame = chance.choice(self._sample)
        else:
            # Each doubling of the age gets as many, so that plenty come just as the filters forget.
            oldest = LATE_SECONDS if kind is Kind.LATE_REPLAY else 2 * PROMPT_SECONDS
            age = PROMPT_SECONDS * (oldest / PROMPT_SECONDS) ** chance.random()
            moment, frame = self._recent[max(0, bisect(self._recent, (now - age, b"")) - 1)]
        return frame if now - moment >= PROMPT_SECONDS else None

    def _alter(self, frame: bytearray, headers: Headers) -> None:
        """Changes what every MAC covers, or every MAC, so that no verifier may take it for authentic."""
        chance, shim = self._chance, shim_of(frame)
        assert shim
        at, after = headers.end, headers.end + shim.size
        match chance.randrange(7):
            case 0:
                shim = replace(shim, nonce=shim.nonce ^ 1 << chance.randrange(32))
            case 1:
                shim = replace(
                    shim, sequence=shim.sequence ^ 1 << chance.randrange(32), flags=shim.flags | SEQUENCE
                )
            case 2:  # without a number it would escape replay suppression
                shim = replace(shim, flags=shim.flags ^ SEQUENCE)
            case 3:
                shim = replace(shim, flags=shim.flags ^ SOURCE_PARITY)
            case 4:
                mac, *slots = (it[:-1] + bytes([it[-1] ^ 1]) for it in (shim.destination_mac, *shim.slots))
                shim = replace(shim, destination_mac=mac, slots=tuple(slots))
            case 5:
                frame[headers.source.stop - 1] ^= 4
            case _:
                frame[after + chance.randrange(4)] ^= 1  # a UDP port
        _splice(frame, slice(at, after), bytes(shim))

    def _add_shim(self, frame: bytearray, headers: Headers, well_formed: bool) -> None:
        chance = self._chance
        shim = Shim(
            flags=chance.choice([0, SEQUENCE]) | chance.choice([0, SOURCE_PARITY]),
            next_protocol=frame[headers.protocol],
            nonce=chance.getrandbits(32),
            slots=chance.choice([(), (chance.randbytes(8),), (chance.randbytes(4), chance.randbytes(4))]),
            index=chance.choice([0, 0, 0, FINISHED]),
            sequence=int(time.time() * SEQUENCE_NUMBERS_PER_SECOND) % 2**32,
            destination_mac=chance.choice([chance.randbytes(8), bytes(8)]),
        )
        data = bytearray(bytes(shim))
        if not well_formed:
            # Another version, too many slots, more slots than the packet holds, or an index beyond them.
            at, value = chance.choice([(0, 0x80), (1, MAX_SLOTS + 1), (1, MAX_SLOTS), (2, MAX_SLOTS)])
            data[at] = value
        frame[headers.protocol] = DEFAULT_PROTOCOL
        _splice(frame, slice(headers.end, headers.end), bytes(data))

    def _break(self, frame: bytearray, kind: Kind) -> bytearray:
        if kind is Kind.NOT_IP:
            frame[IP - 2 : IP] = LOCAL_ETHERTYPE
            return frame
        match self._chance.randrange(4):
            case 0:  # it ends inside the IP header
                frame[IP:] = bytes(Label(kind, 0, 0, 0))
            case 1:
                frame[IP] ^= 0x10  # the version
                _mend(frame)
            case 2 if _is_ipv4(frame):
                frame[IP + 10] ^= 1  # the checksum
            case _:
                _lengthen(frame, self._chance.randrange(1, 1000))
                _mend(frame)
        return frame


def _is_ipv4(frame: bytearray) -> bool:
    return frame[IP - 2 : IP] == IPV4


def _splice(frame: bytearray, place: slice, data: bytes) -> None:
    _lengthen(frame, len(data) - (place.stop - place.start))
    frame[place] = data


def _lengthen(frame: bytearray, more: int) -> None:
    at = IP + (2 if _is_ipv4(frame) else 4)
    frame[at : at + 2] = (int.from_bytes(frame[at : at + 2]) + more).to_bytes(2)


def _mend(frame: bytearray) -> None:
    if _is_ipv4(frame):
        mend_checksum(frame)
