"""Reads the pipeline's mode and counters. It claims no role, so the switch stays with its controller."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path

import grpc
from finsy import P4Schema, P4TableEntry
from finsy.proto import p4r, p4r_grpc

from passgate.dataplane.counters import SWITCH_STEP, Counters, PeerCounts, Step
from passgate.dataplane.interface import DataPlaneError, ModeState
from passgate.dataplane.p4.client import CHANNEL_OPTIONS, DEVICE_ID
from passgate.dataplane.p4.entries import FAULTS, action_data
from passgate.dataplane.p4.program import REASONS, VERDICTS
from passgate.wire.verdicts import MODES, Mode

_TIMEOUT_SECONDS = 30
_NO_SUCH_TABLE = (grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.INVALID_ARGUMENT)
_REFUSED = {code: name for code, name in REASONS.items() if VERDICTS[name] == "dropped"}
# Those that have "passed" are counted by other steps than verification.
_ADMITTED = {code: name for code, name in REASONS.items() if VERDICTS[name] not in ("dropped", "passed")}


class SwitchMeter:
    def __init__(self, socket: Path, p4info: Path, verifying_ports: Sequence[int] = ()) -> None:
        self._socket = socket
        self._p4info = p4info
        self._verifying_ports = verifying_ports

    @property
    def _has_modes(self) -> bool:
        """A pipeline from older sources lacks `mode`, `lease`, `faults` and `refusals`."""
        return schema_of(self._p4info).tables.get("mode") is not None

    def mode_state(self) -> ModeState:
        """The lease is judged by this machine's clock, since P4Runtime cannot read the switch's."""
        if not self._has_modes:
            return ModeState("enforce", "none")
        mode: Mode = next((MODES[data["mode"]] for data in self._action_data("mode")), "enforce")
        for data in self._action_data("lease"):
            lapsed = time.time_ns() >= data["renewed_at"] + data["duration"]
            return ModeState(mode, "lapsed" if lapsed else "held")
        return ModeState(mode, "none")

    def counters(self) -> Counters:
        return Counters(steps={f"switch{port}/verify": self.step(port) for port in self._verifying_ports})

    def step(self, port: int) -> Step:
        """What PassportVerify would have counted on a port. Each packet is in one cell, so none races."""
        admitted = {port << 8 | code: (VERDICTS[name], name) for code, name in _ADMITTED.items()}
        refused = {
            port << 6 | spared << 5 | code & 0x1F: ("demoted" if spared else "dropped", name)
            for spared, (code, name) in product((0, 1), _REFUSED.items())
        }
        counters = {"reasons": admitted, "refusals": refused}
        if not self._has_modes:
            dropped = {port << 8 | code: ("dropped", name) for code, name in _REFUSED.items()}
            counters = {"reasons": admitted | dropped}
        tally: Counter[tuple[str, str]] = Counter()
        for counter, cells in counters.items():
            tally.update({cells[at]: count for at, count in self._cells(counter, cells) if count})
        return Step(SWITCH_STEP, tally)

    def peer_counts(self) -> dict[int, PeerCounts]:
        counts: dict[int, dict[str, int]] = defaultdict(dict)
        for match, count in self._hits("confirmations"):
            counts[match["asn"]]["verified"] = count
        for match, count in self._hits("faults") if self._has_modes else ():
            counts[match["asn"]][FAULTS[match["fault"]]] = count
        return {asn: PeerCounts(**row) for asn, row in counts.items()}

    def _action_data(self, table: str) -> list[dict[str, int]]:
        schema = schema_of(self._p4info)
        # A switch that has no pipeline yet, or an older one, has no mode either.
        rows = self._read([P4TableEntry(table).encode(schema)], empty_on=_NO_SUCH_TABLE)
        return [action_data(P4TableEntry.decode(row, schema)) for row in rows]

    def _hits(self, table: str) -> Iterator[tuple[dict[str, int], int]]:
        """The keys of the entries that packets have met, and how many."""
        schema = schema_of(self._p4info)
        wildcard = p4r.TableEntry(table_id=schema.tables[table].id, counter_data=p4r.CounterData())
        for row in self._read([p4r.Entity(table_entry=wildcard)]):
            if count := row.table_entry.counter_data.packet_count:
                yield dict(P4TableEntry.decode(row, schema).match or {}), count

    def _cells(self, counter: str, cells: Iterable[int]) -> Iterator[tuple[int, int]]:
        number = schema_of(self._p4info).counters[counter].id
        wanted = (p4r.CounterEntry(counter_id=number, index=p4r.Index(index=at)) for at in cells)
        for row in self._read([p4r.Entity(counter_entry=it) for it in wanted]):
            yield row.counter_entry.index.index, row.counter_entry.data.packet_count

    def _read(self, entities: list[p4r.Entity], empty_on: Sequence[grpc.StatusCode] = ()) -> list[p4r.Entity]:
        request = p4r.ReadRequest(device_id=DEVICE_ID, entities=entities)
        try:
            with grpc.insecure_channel(f"unix:{self._socket}", CHANNEL_OPTIONS) as channel:
                parts = p4r_grpc.P4RuntimeStub(channel).Read(request, timeout=_TIMEOUT_SECONDS)
                return [entity for part in parts for entity in part.entities]
        except grpc.RpcError as error:
            if error.code() in empty_on:
                return []
            raise DataPlaneError(f"{self._socket}: {error.details() or error.code().name}") from None


@cache
def schema_of(p4info: Path) -> P4Schema:
    return P4Schema(p4info)
