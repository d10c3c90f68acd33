"""What the frames on an engine's interfaces show, without a look at its counters.

A port's frames cross the engine in two lanes: inward from `to-PEER` to `os-PEER`, past the source check or
the verifier, and outward, past the stamper and FPAC. Frames are not stored: memory grows by a bit for each
honest packet in each lane, and by a few numbers for each second.
"""

import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import NamedTuple, TypedDict

from passgate.lab.traffic.soak.frames import (
    HONEST,
    IP,
    IPV4,
    MALFORMED,
    REPLAYED,
    SPOOFED,
    Kind,
    Label,
    headers_of,
    label_of,
    shim_of,
)

DEMOTION_DSCP = 1
# A packet is lost once others have been overtaking it for this long, or so many wait behind it.
OVERTAKEN_SECONDS = 5
MAX_WAITING = 50_000
TICKS_PER_SECOND = 10
GROUPS = {"spoofed": SPOOFED, "replayed": REPLAYED, "malformed": MALFORMED}


class Loss(NamedTuple):
    """Honest packets that went into a lane and did not come out, between two times of the run."""

    peer: str
    inward: bool
    first: float
    last: float
    late: bool  # stamped, and by `last` older than the replay window is sure to allow
    packets: int


class Findings(TypedDict):
    frames: dict[str, Counter[str]]  # by interface: `in`, `out` with its `verified`, and `repeated`
    arrived: dict[str, Counter[str]]  # from each peer, by kind and family: see `Kind.names`
    events: dict[str, list[int]]  # in each second
    oldest_replay: list[float]  # for each second, when the oldest original of its replays was sent
    losses: list[Loss]


class Serials:
    """A set of packets, at a bit each."""

    def __init__(self) -> None:
        self._flows: defaultdict[int, bytearray] = defaultdict(bytearray)

    def add(self, label: Label) -> bool:
        """Whether it is new."""
        bits, (byte, bit) = self._flows[label.flow], divmod(label.serial, 8)
        bits.extend(bytes(max(0, byte + 1 - len(bits))))
        new = label not in self
        bits[byte] |= 1 << bit
        return new

    def __contains__(self, label: Label) -> bool:
        bits, (byte, bit) = self._flows[label.flow], divmod(label.serial, 8)
        return byte < len(bits) and bool(bits[byte] >> bit & 1)


@dataclass(slots=True)
class _Packet:
    label: Label
    entered: float
    # A verifier keeps its packets in order, so it had judged this one when a later one came out.
    judged_by: float = math.inf


class Lane:
    """Follows each honest packet from one interface to the other."""

    def __init__(self, jitter: float) -> None:
        self._jitter = jitter
        self._passed = Serials()
        self._waiting: OrderedDict[tuple[int, int], _Packet] = OrderedDict()
        self._overtaken: OrderedDict[tuple[int, int], _Packet] = OrderedDict()
        self.lost: Counter[tuple[int, int, bool]] = Counter()  # by first tick, last tick and lateness

    def enter(self, label: Label, now: float) -> None:
        # If its own copy got through first, the packet is not lost.
        if label.kind in HONEST and label not in self._passed:
            self._waiting[label.flow, label.serial] = _Packet(label, now)
            if len(self._waiting) > MAX_WAITING:
                self._lose(self._waiting.popitem(last=False)[1], now)

    def leave(self, label: Label, now: float) -> None:
        if label.kind not in (*HONEST, *REPLAYED):
            return
        self._passed.add(label)
        name = (label.flow, label.serial)
        if label.kind in REPLAYED:
            self._waiting.pop(name, None)
        elif name in self._waiting:
            while (earlier := self._waiting.popitem(last=False))[0] != name:
                earlier[1].judged_by = now
                self._overtaken[earlier[0]] = earlier[1]
            horizon = earlier[1].entered - OVERTAKEN_SECONDS
            while self._overtaken and next(iter(self._overtaken.values())).judged_by < horizon:
                self._lose(self._overtaken.popitem(last=False)[1], now)
        else:
            self._overtaken.pop(name, None)

    def close(self, now: float) -> None:
        for packets in (self._overtaken, self._waiting):
            while packets:
                self._lose(packets.popitem(last=False)[1], now)

    def _lose(self, packet: _Packet, now: float) -> None:
        last = min(now, packet.judged_by)
        late = packet.label.kind is Kind.LEGITIMATE and last - packet.label.sent > self._jitter
        self.lost[
            math.floor(packet.entered * TICKS_PER_SECOND), math.ceil(last * TICKS_PER_SECOND), late
        ] += 1


class Ledger:
    """One router's. `hosts` are the peers that are hosts, and `prefixes` are its AS's."""

    def __init__(self, hosts: Collection[str], prefixes: Collection[str], jitter: float) -> None:
        self.start = 0.0  # the moment from which the run's times count
        self._hosts = hosts
        self._prefixes = [ip_network(prefix) for prefix in prefixes]
        self._lanes: defaultdict[tuple[str, bool], Lane] = defaultdict(lambda: Lane(jitter))
        self._verified, self._reached = Serials(), Serials()
        self._frames: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._arrived: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._events: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._last_out: dict[str, bytes] = {}
        self._oldest_replay: dict[int, float] = {}

    def see(self, device: str, leaving: bool, frame: bytes, moment: float) -> None:
        side, _, peer = device.partition("-")
        inward = leaving == (side == "os")
        # Click and FastClick offer a frame again while a link that has just gone down refuses it.
        repeated = leaving and frame == self._last_out.get(device)
        if leaving:
            self._last_out[device] = frame
        self._frames[device]["repeated" if repeated else "out" if leaving else "in"] += 1
        verified = leaving and inward and peer not in self._hosts and self._counts_as_verified(frame)
        self._frames[device]["verified"] += verified and not repeated
        if not (label := label_of(frame)) or (repeated and label.kind in HONEST):
            return
        now, label = moment - self.start, label._replace(sent=label.sent - self.start)
        if not leaving:
            self._lanes[peer, inward].enter(label, now)
            if inward:
                self._note_arrival(peer, frame, label, now)
            return
        self._lanes[peer, inward].leave(label, now)
        if peer in self._hosts:
            if label.kind in (*SPOOFED, Kind.BAD_SHIM, Kind.UNSOUND):
                self._note("forged_from_host" if inward else "forged_to_host", now)
        elif inward:
            self._note_verdict(frame, label, verified, now)

    def close(self, moment: float) -> Findings:
        now, losses = moment - self.start, []
        for (peer, inward), lane in self._lanes.items():
            lane.close(now)
            verifies = inward and peer not in self._hosts
            losses += [
                Loss(
                    peer, inward, first / TICKS_PER_SECOND, last / TICKS_PER_SECOND, late and verifies, count
                )
                for (first, last, late), count in lane.lost.items()
            ]
        seconds = range(int(now) + 1)
        return Findings(
            frames=dict(self._frames),
            arrived=dict(self._arrived),
            events={name: [counts[second] for second in seconds] for name, counts in self._events.items()},
            oldest_replay=[self._oldest_replay.get(second, second) for second in seconds],
            losses=losses,
        )

    def _counts_as_verified(self, frame: bytes) -> bool:
        """Whether the router's output ports will treat it so."""
        if shim := shim_of(frame):
            return not shim.demoted
        if not (headers := headers_of(frame)) or not label_of(frame):
            return False
        dscp = frame[IP + 1] >> 2 if _family(frame) == 4 else int.from_bytes(frame[IP : IP + 2]) >> 6 & 63
        return dscp != DEMOTION_DSCP and self._is_ours(frame[headers.source])

    def _is_ours(self, address: bytes) -> bool:
        return any(ip_address(address) in prefix for prefix in self._prefixes)

    def _note_arrival(self, peer: str, frame: bytes, label: Label, now: float) -> None:
        self._arrived[peer][label.kind.name_in(_family(frame))] += 1
        for group, kinds in GROUPS.items():
            if label.kind in kinds:
                self._note(group, now)
        if label.kind in REPLAYED:
            self._oldest_replay[int(now)] = min(label.sent, self._oldest_replay.get(int(now), now))

    def _note_verdict(self, frame: bytes, label: Label, verified: bool, now: float) -> None:
        if label.kind not in (Kind.LEGITIMATE, *REPLAYED):
            if verified:
                self._note("forged_verified", now)
            return
        if verified and not self._verified.add(label):
            self._note("verified_twice", now)
        headers = headers_of(frame)
        if headers and self._is_ours(frame[headers.destination]) and self._reached.add(label):
            self._note("verified" if verified else "demoted", label.sent)

    def _note(self, event: str, now: float) -> None:
        self._events[event][max(0, int(now))] += 1


def _family(frame: bytes) -> int:
    return 4 if frame[IP - 2 : IP] == IPV4 else 6
