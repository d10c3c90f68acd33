"""`pcap verify` on the P4 pipeline, set up as configs/pcap-verify.click sets up the elements."""

from collections import Counter
from collections.abc import Iterator
from itertools import tee

from finsy import P4TableEntry

from passgate.dataplane.p4 import entries
from passgate.dataplane.p4.client import Client, Trial
from passgate.dataplane.p4.program import VERDICTS
from passgate.dataplane.p4.settings import Port, Replay, Router
from passgate.dataplane.p4.switch import private_switch
from passgate.dataplane.p4.tools import compiled, find_bmv2
from passgate.dataplane.pcap.links import ETHERNET
from passgate.dataplane.pcap.path import CapturePath, filter_seed
from passgate.dataplane.pcap.reader import Reader, Record
from passgate.dataplane.pcap.spool import Spool
from passgate.dataplane.pcap.writer import write_pcap
from passgate.wire.keys import Key
from passgate.wire.model.frame import parse_frame
from passgate.wire.shim import SEQUENCE

_PORT = 0
_PLANNED_RATE = 14_880_000  # packets per second, for ReplayFilter's default sizes
_WRITTEN = ("transit_ok", "destination_ok", "demoted_delivered")  # to the replay filter, if numbered


class Bmv2:
    name = "bmv2"

    def __init__(self) -> None:
        find_bmv2()
        self._pipeline = compiled()

    def verify(
        self, spool: Spool, path: CapturePath, position: int, seed: int, replay: bool
    ) -> dict[str, str]:
        """Writes the spool's engine output, and returns what the elements' handlers would give."""
        secret = Key(filter_seed(seed, path.ases[position]).to_bytes(8) + bytes(8))
        tally = _Tally(Replay(secret) if replay else None)
        with (
            private_switch(self._pipeline) as switch,
            spool.engine_input.open("rb") as source,
            spool.engine_output.open("wb") as output,
        ):
            switch.put(_entries(path, position, seed, tally.replay))
            write_pcap(output, ETHERNET, _forwarded(switch, Reader(source, "the engine's input"), tally))
        return tally.handlers()


class _Tally:
    def __init__(self, replay: Replay | None) -> None:
        self.replay = replay
        self.steps: dict[str, Counter[str]] = {"capture": Counter(), "verify": Counter()}
        self._checked = 0
        self._written_in_turn: Counter[int] = Counter()

    def note_replay(self, record: Record, reason: str) -> None:
        if self.replay and reason.startswith("replay_"):
            self._checked += 1
        elif self.replay and reason in _WRITTEN and _is_numbered(record.data):
            self._checked += 1
            self._written_in_turn[record.time // self.replay.rotation] += 1

    def handlers(self) -> dict[str, str]:
        values = {"capture.mended": str(self.steps["capture"].pop("checksum_mended", 0))}
        for step, reasons in self.steps.items():
            verdicts: Counter[str] = Counter()
            for reason, count in reasons.items():
                verdicts[VERDICTS[reason]] += count
            for handler, counts in (("reasons", reasons), ("verdicts", verdicts)):
                values[f"{step}.{handler}"] = "".join(f"{name} {count}\n" for name, count in counts.items())
        if self.replay:
            planned = _PLANNED_RATE * self.replay.rotation // 10**9
            values["replay.checked"] = str(self._checked)
            values["replay.overloads"] = str(sum(count > planned for count in self._written_in_turn.values()))
        return values


def _entries(path: CapturePath, position: int, seed: int, replay: Replay | None) -> Iterator[P4TableEntry]:
    router = Router(path.ases[position], source_as=path.ases[0])
    neighbor = path.ases[position - 1]
    port = Port(_PORT, "verify", _PORT, strips="all", capture=True, neighbor=neighbor, relation="customer")
    yield from entries.router_entries(router, [port])
    for route in path.routes(position):
        yield from entries.route_entries(route, router.asn)
    for peer in path.peers(position, seed):
        yield from entries.peer_entries(peer)
    if replay:
        yield entries.replay_entry(replay)


def _forwarded(switch: Client, reader: Reader, tally: _Tally) -> Iterator[Record]:
    sent, records = tee(reader)
    results = switch.play(Trial(_PORT, record.time, record.data) for record in sent)
    for record, result in zip(records, results, strict=True):
        if result.entry_reason:
            tally.steps["capture"][result.entry_reason] += 1
        if result.reason:
            tally.steps["verify"][result.reason] += 1
            tally.note_replay(record, result.reason)
        if not result.reason or VERDICTS[result.reason] != "dropped":
            yield Record(record.time, ETHERNET, result.frame)


def _is_numbered(stamped: bytes) -> bool:
    frame = parse_frame(stamped)
    return not isinstance(frame, str) and bool(frame.packet.payload[0] & SEQUENCE)
