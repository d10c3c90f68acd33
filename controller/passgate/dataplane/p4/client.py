"""A blocking P4Runtime client for the pipeline.

finsy encodes the entries, but its own client is asynchronous, and puts whole entries, round keys and all,
into its errors and logs. No message from this one holds action data.
"""

import struct
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import NamedTuple, Self

import grpc
from finsy import P4Schema, P4TableEntry
from finsy.p4client import P4RpcStatus
from finsy.proto import U128, p4r, p4r_grpc, rpc_code

from passgate.dataplane.interface import DataPlaneError
from passgate.dataplane.p4.fpac import Places
from passgate.dataplane.p4.program import REASONS
from passgate.dataplane.p4.tools import Pipeline
from passgate.dataplane.reservations import Usage
from passgate.wire.reservation import Name

DEVICE_ID = 1

_UPDATES_PER_WRITE = 1000
_TRIALS_IN_FLIGHT = 48  # bmv2 drops what does not fit its output queue of 64
_TRIAL = struct.Struct("!HQ")  # trial_h and report_h in headers.p4
_REPORT_BYTES = 4
CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # or a new client would inherit an old one's back-off
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_metadata_size", 1 << 22),  # a failed write has a status for each update
)


class Trial(NamedTuple):
    """A frame, and where and when (in nanoseconds) the pipeline is to take it to have arrived."""

    port: int
    time: int
    frame: bytes


class Result(NamedTuple):
    output: int  # of the last step, numbered as its Click element's: 0 onward, 1 aside, 2 dropped
    entry_reason: str | None  # of LinkControl or CaptureCheck
    reason: str | None  # of PassportVerify or FpacClassify
    strip_reason: str | None
    frame: bytes


class Client:
    """Connects at once, and displaces any earlier client. Every method may raise DataPlaneError."""

    def __init__(self, socket: Path, pipeline: Pipeline, timeout: float = 60) -> None:
        self.socket = socket
        self._timeout = timeout
        self._schema = P4Schema(pipeline.p4info, pipeline.json)
        self._channel = grpc.insecure_channel(f"unix:{socket}", CHANNEL_OPTIONS)
        self._stub = p4r_grpc.P4RuntimeStub(self._channel)
        self._election = U128.encode(time.monotonic_ns())
        self._outbox: SimpleQueue[p4r.StreamMessageRequest | None] = SimpleQueue()
        self._inbox: SimpleQueue[p4r.StreamMessageResponse | None] = SimpleQueue()
        self._listener = Thread(target=self._listen, daemon=True)
        self._listener.start()
        claim = p4r.MasterArbitrationUpdate(device_id=DEVICE_ID, election_id=self._election)
        self._outbox.put(p4r.StreamMessageRequest(arbitration=claim))
        try:
            if self._receive().arbitration.status.code != rpc_code.OK:
                raise DataPlaneError(f"{socket}: another controller has the switch")
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Leaves the switch as it is."""
        self._outbox.put(None)
        self._channel.close()
        self._listener.join()

    def check(self) -> None:
        """Raises if the switch has stopped, even if a new one has its socket by now."""
        if not self._listener.is_alive():
            raise DataPlaneError(f"{self.socket}: the switch is not running")

    def is_installed(self) -> bool:
        """Whether the switch runs this very pipeline."""
        request = p4r.GetForwardingPipelineConfigRequest(
            device_id=DEVICE_ID, response_type=p4r.GetForwardingPipelineConfigRequest.COOKIE_ONLY
        )
        with self._translating_errors():
            try:
                answer = self._stub.GetForwardingPipelineConfig(request, timeout=self._timeout)
            except grpc.RpcError as error:
                if error.code() == grpc.StatusCode.FAILED_PRECONDITION:
                    return False
                raise
        return bool(answer.config.cookie.cookie == self._schema.p4cookie)

    def install(self) -> None:
        """Loads the pipeline, with empty tables, registers and counters."""
        request = p4r.SetForwardingPipelineConfigRequest(
            device_id=DEVICE_ID,
            election_id=self._election,
            action=p4r.SetForwardingPipelineConfigRequest.VERIFY_AND_COMMIT,
            config=self._schema.get_pipeline_config(),
        )
        with self._translating_errors():
            self._stub.SetForwardingPipelineConfig(request, timeout=self._timeout)

    def put(self, entries: Iterable[P4TableEntry]) -> None:
        """Adds entries, or changes those that are there."""
        present = self._write(p4r.Update.INSERT, self._encoded(entries), rpc_code.ALREADY_EXISTS)
        self._write(p4r.Update.MODIFY, present)

    def remove(self, entries: Iterable[P4TableEntry]) -> None:
        """Passes over those that are not there."""
        self._write(p4r.Update.DELETE, self._encoded(entries), rpc_code.NOT_FOUND)

    def replace(self, entries: Iterable[P4TableEntry], tables: Sequence[str] = ()) -> None:
        """Makes these tables, or all, hold just these entries. What is right already is left alone."""
        wildcards = [P4TableEntry(name) for name in tables or [table.alias for table in self._schema.tables]]
        held = {_identity(each): each for each in self._read(self._encoded(wildcards))}
        new, changed = [], []
        for wanted in self._encoded(entries):
            if (former := held.pop(_identity(wanted), None)) is None:
                new.append(wanted)
            elif _effect(former) != _effect(wanted):
                changed.append(wanted)
        self._write(p4r.Update.MODIFY, changed)
        self._write(p4r.Update.INSERT, new)
        self._write(p4r.Update.DELETE, held.values())

    def entries(self, table: str) -> list[P4TableEntry]:
        found = self._read(self._encoded([P4TableEntry(table)]))
        return [P4TableEntry.decode(each, self._schema) for each in found]

    def confirmed_peers(self) -> set[int]:
        """The ASes one of whose MACs has verified since they were last forgotten."""
        wildcard = p4r.TableEntry(
            table_id=self._schema.tables["confirmations"].id, counter_data=p4r.CounterData()
        )
        rows = (each.table_entry for each in self._read([p4r.Entity(table_entry=wildcard)]))
        return {int.from_bytes(row.match[0].exact.value) for row in rows if row.counter_data.packet_count}

    def reasons(self, port: int) -> Counter[str]:
        """The packets that arrived on a port, by reason. Each step that a packet meets counts it."""
        counts = self._counts("reasons", [port << 8 | code for code in REASONS])
        return +Counter(dict(zip(REASONS.values(), counts, strict=True)))

    def usage(self, places: Places) -> dict[Name, Usage]:
        """The counts belong to the places: see `reset_usage`."""
        counts = iter(self._counts("usage", _usage_cells(places)))
        return {name: Usage(*islice(counts, 4)) for name in places}

    def reset_usage(self, places: Places) -> None:
        """For reservations that are new to their places."""
        self._write(p4r.Update.MODIFY, self._cells("usage", _usage_cells(places), p4r.CounterData()))

    def play(self, trials: Iterable[Trial]) -> Iterator[Result]:
        """Passes frames through the pipeline, in order. They change its state as any others do."""
        waiting, in_flight = iter(trials), 0
        while True:
            for trial in islice(waiting, _TRIALS_IN_FLIGHT - in_flight):
                payload = _TRIAL.pack(trial.port, trial.time) + trial.frame
                self._outbox.put(p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=payload)))
                in_flight += 1
            if not in_flight:
                return
            in_flight -= 1
            if not (payload := self._receive().packet.payload):
                raise DataPlaneError(f"{self.socket}: the switch has refused a frame")
            exit_by, first, second, third = payload[:_REPORT_BYTES]
            reasons = REASONS.get(first), REASONS.get(second), REASONS.get(third)
            yield Result(exit_by - 1, *reasons, payload[_REPORT_BYTES:])

    def _listen(self) -> None:
        with suppress(grpc.RpcError, ValueError):  # the latter from a channel that is closed already
            for message in self._stub.StreamChannel(iter(self._outbox.get, None)):
                self._inbox.put(message)
        self._inbox.put(None)

    def _receive(self) -> p4r.StreamMessageResponse:
        try:
            message = self._inbox.get(timeout=self._timeout)
        except Empty:
            raise DataPlaneError(f"{self.socket}: no answer in {self._timeout:g} seconds") from None
        if message is None:
            self._inbox.put(None)
            raise DataPlaneError(f"{self.socket}: the switch is not running")
        return message

    def _encoded(self, entries: Iterable[P4TableEntry]) -> Iterator[p4r.Entity]:
        return (each.encode(self._schema) for each in entries)

    def _write(
        self, kind: int, entities: Iterable[p4r.Entity], excused: int = rpc_code.OK
    ) -> list[p4r.Entity]:
        """Returns those that failed with the excused code."""
        failed, waiting = [], iter(entities)
        while batch := list(islice(waiting, _UPDATES_PER_WRITE)):
            updates = [p4r.Update(type=kind, entity=each) for each in batch]  # type: ignore[arg-type]
            request = p4r.WriteRequest(device_id=DEVICE_ID, election_id=self._election, updates=updates)
            with self._translating_errors():
                try:
                    self._stub.Write(request, timeout=self._timeout)
                except grpc.RpcError as error:
                    failed += self._excused(error, batch, excused)
        return failed

    def _excused(self, error: grpc.RpcError, batch: Sequence[p4r.Entity], excused: int) -> list[p4r.Entity]:
        status = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin")
        if not isinstance(status, bytes) or not (faults := P4RpcStatus.from_bytes(status).details):
            raise error
        for at, fault in faults.items():
            if fault.canonical_code != excused:
                table = self._schema.tables.get(batch[at].table_entry.table_id)
                where = f"table {table.alias}" if table else "a counter"
                raise DataPlaneError(f"{self.socket}: {where}: {fault.message or fault.canonical_code.name}")
        return [batch[at] for at in faults]

    def _read(self, entities: Iterable[p4r.Entity]) -> list[p4r.Entity]:
        request = p4r.ReadRequest(device_id=DEVICE_ID, entities=entities)
        with self._translating_errors():
            return [
                each for part in self._stub.Read(request, timeout=self._timeout) for each in part.entities
            ]

    def _cells(
        self, counter: str, cells: Iterable[int], data: p4r.CounterData | None = None
    ) -> list[p4r.Entity]:
        number = self._schema.counters[counter].id
        return [
            p4r.Entity(
                counter_entry=p4r.CounterEntry(counter_id=number, index=p4r.Index(index=at), data=data)
            )
            for at in cells
        ]

    def _counts(self, counter: str, cells: Iterable[int]) -> list[int]:
        return [each.counter_entry.data.packet_count for each in self._read(self._cells(counter, cells))]

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise DataPlaneError(f"{self.socket}: {error.details() or error.code().name}") from None


def _usage_cells(places: Places) -> list[int]:
    return [4 * cells.start + kind for cells in places.values() for kind in range(4)]


def _identity(entity: p4r.Entity) -> tuple[object, ...]:
    row = entity.table_entry
    return row.table_id, row.priority, *sorted(field.SerializeToString() for field in row.match)


def _effect(entity: p4r.Entity) -> tuple[object, ...]:
    action = entity.table_entry.action.action
    return action.action_id, *sorted((param.param_id, param.value) for param in action.params)
