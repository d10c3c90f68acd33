"""Programs a PassportState and any FpacState through the ControlSocket of any Click engine."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from passgate.dataplane.click_meter import ClickMeter
from passgate.dataplane.controlsocket import ControlSocket, HandlerError, NoHandlerError
from passgate.dataplane.interface import Changes, DataPlaneError
from passgate.dataplane.modeless import Modeless
from passgate.dataplane.reservations import Usage, parse_usage, reservation_lines
from passgate.dataplane.tables import key_lines, route_lines
from passgate.wire.reservation import Name
from passgate.wire.verdicts import Mode

# ControlSocket takes 64 KiB, but handlers run between packets: smaller writes stall forwarding less.
CHUNK_BYTES = 32 * 1024
FIRST_CHUNK_BYTES = 256


class ClickDataPlane(ClickMeter):
    def __init__(self, socket: Path, element: str = "passport", fpac_element: str = "fpac") -> None:
        super().__init__(socket, element)
        self._fpac = fpac_element
        self._older = Modeless(f"the engine at {socket} is older than modes: restart it")
        self._has_fpac = False
        self._control: ControlSocket | None = None
        self._sizes: tuple[str, str] | None = None

    def connect(self) -> None:
        self.close()
        with self._translating_errors():
            self._control = ControlSocket(self._path)
            try:
                self._control.read(f"{self._fpac}.status")
                self._has_fpac = True
            except HandlerError:
                self._has_fpac = False
        self._sizes = self._read_sizes()

    def apply(self, changes: Changes) -> None:
        replace = changes.replace
        self._commit(
            self._passport,
            routes=route_lines(changes.routes, changes.withdrawn, replace=replace),
            keys=key_lines(changes.parity, changes.peers, changes.forgotten, replace=replace),
        )
        if self._has_fpac and (replace or changes.reservations or changes.released):
            lines = reservation_lines(changes.reservations, changes.released, replace=replace)
            self._commit(self._fpac, reservations=lines)
        self._sizes = self._read_sizes()

    def check(self) -> None:
        # A restart breaks the connection. Sizes also show a config that was swapped under it.
        if self._read_sizes() != self._sizes:
            raise DataPlaneError(f"{self._path}: something else has changed the tables")

    def set_mode(self, mode: Mode) -> None:
        with self._translating_errors():
            try:
                self._connection().write(f"{self._passport}.mode", mode)
            except NoHandlerError:  # it has run since before an upgrade
                self._older.set_mode(mode)

    def set_lease(self, seconds: float | None) -> None:
        duration = "none" if seconds is None else f"{math.ceil(seconds * 1000)}ms"
        with self._translating_errors():
            try:
                self._connection().write(f"{self._passport}.lease", duration)
            except NoHandlerError:
                self._older.set_lease(seconds)

    def confirmed_peers(self) -> set[int]:
        rows = (line.split() for line in self._read(self._passport, "peers").splitlines())
        return {int(row[0]) for row in rows if row[1:2] == ["confirmed"]}

    def usage(self) -> dict[Name, Usage] | None:
        return parse_usage(self._read(self._fpac, "status")) if self._has_fpac else None

    def close(self) -> None:
        if self._control:
            self._control.close()
            self._control = None

    def _commit(self, element: str, **scripts: Iterable[str]) -> None:
        self._write(element, "abort")  # an earlier controller may have died with changes staged
        for handler, lines in scripts.items():
            for chunk in chunks(lines):
                self._write(element, handler, chunk)
        self._write(element, "commit")

    def _read_sizes(self) -> tuple[str, str]:
        return self._read(self._passport, "route_count"), self._read(self._passport, "peer_count")

    def _read(self, element: str, handler: str) -> str:
        with self._translating_errors():
            return self._connection().read(f"{element}.{handler}")

    def _write(self, element: str, handler: str, data: str = "") -> None:
        with self._translating_errors():
            self._connection().write(f"{element}.{handler}", data)

    def _connection(self) -> ControlSocket:
        if not self._control:
            raise DataPlaneError(f"{self._path}: not connected")
        return self._control


def chunks(lines: Iterable[str]) -> Iterator[str]:
    """Groups whole ASCII lines into writes.

    They start small: the first routes of a new table each make the engine map 2 MB, and it forwards only
    between writes.
    """
    chunk: list[str] = []
    size, limit = 0, FIRST_CHUNK_BYTES
    for line in lines:
        if chunk and size + len(line) > limit:
            yield "".join(chunk)
            chunk, size, limit = [], 0, min(limit * 3 // 2, CHUNK_BYTES)
        chunk.append(line)
        size += len(line)
    if chunk:
        yield "".join(chunk)
