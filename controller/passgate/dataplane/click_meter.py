"""Reads the counters of any Click engine. It finds the elements by their classes, so any config will do."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from passgate.dataplane.controlsocket import ControlSocket, HandlerError, NoHandlerError
from passgate.dataplane.counters import Counters, Device, PeerCounts, Queue, ReplayGauges, Step
from passgate.dataplane.interface import DataPlaneError, Lease, ModeState
from passgate.dataplane.kernel_drops import KernelDrops
from passgate.wire.verdicts import Mode

_STEPS = (
    *("LinkControl", "PassportSourceCheck", "PassportVerify", "PassportRepair", "PassportStamp"),
    *("PassportStrip", "PassportClassify", "FpacStamp", "FpacClassify", "FpacStrip"),
)
_DEVICE_NAME = re.compile(r'(?:DEVNAME\s+)?"?([^\s",]+)')


class ClickMeter:
    def __init__(self, socket: Path, element: str = "passport") -> None:
        self._path = socket
        self._passport = element
        self._kernel_drops = KernelDrops(socket)

    def mode_state(self) -> ModeState:
        with self._reading() as engine:
            engine.read(f"{self._passport}.peer_count")  # or a wrong name would pass for an old engine
            try:
                mode, lease = (engine.read(f"{self._passport}.{name}").strip() for name in ModeState._fields)
            except NoHandlerError:
                return ModeState("enforce", "none")
        return ModeState(cast(Mode, mode), cast(Lease, lease))

    def counters(self) -> Counters:
        with self._reading() as engine:
            named = _elements_by_class(engine)
            # From the exits back to the entries, so that a packet on its way counts as lost, not as found.
            devices: dict[str, Counter[str]] = defaultdict(Counter)
            for name in named["ToDevice"]:
                devices[_device_of(engine, name)].update(_transmissions(engine, name))
            queues = {
                name: Queue(int(engine.read(f"{name}.drops")), int(engine.read(f"{name}.length")))
                for name in named["Queue"]
            }
            steps = {name: _step(engine, name, kind) for kind in _STEPS for name in named[kind]}
            for name, missed in self._kernel_drops.read(engine, named["FromDevice"]).items():
                received = int(engine.read(f"{name}.count"))
                devices[_device_of(engine, name)].update(received=received, missed=missed)
            replay = next((_replay(engine, name) for name in named["ReplayFilter"]), None)
        return Counters(steps, queues, {name: Device(**counts) for name, counts in devices.items()}, replay)

    def peer_counts(self) -> dict[int, PeerCounts]:
        with self._reading() as engine:
            try:
                lines = engine.read(f"{self._passport}.peer_counts").splitlines()
            except NoHandlerError:
                engine.read(f"{self._passport}.peer_count")  # as in `mode_state`
                return {}
        return {int(asn): PeerCounts(*map(int, counts)) for asn, *counts in map(str.split, lines)}

    @contextmanager
    def _reading(self) -> Iterator[ControlSocket]:
        with self._translating_errors(), ControlSocket(self._path) as engine:
            yield engine

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except ConnectionError as error:
            raise DataPlaneError(str(error)) from error
        except HandlerError as error:
            raise DataPlaneError(f"{self._path}: {error}") from error


def _elements_by_class(engine: ControlSocket) -> dict[str, list[str]]:
    named = defaultdict(list)
    for name in engine.read("list").split()[1:]:
        named[engine.read(f"{name}.class").strip()].append(name)
    return named


def _device_of(engine: ControlSocket, name: str) -> str:
    found = _DEVICE_NAME.match(engine.read(f"{name}.config"))
    return found[1] if found else name


def _transmissions(engine: ControlSocket, name: str) -> dict[str, int]:
    """Click's ToDevice counts nothing, so ports.click has a sink on each of its outputs."""
    compound, slash, _ = name.rpartition("/")
    with suppress(NoHandlerError):
        return {fate: int(engine.read(f"{compound}{slash}{fate}.count")) for fate in ("sent", "failed")}
    return {}


def _step(engine: ControlSocket, name: str, kind: str) -> Step:
    rows = map(str.split, engine.read(f"{name}.tally").splitlines())
    tally = Counter({(verdict, reason): int(count) for verdict, reason, count in rows})
    return Step(kind, tally, int(engine.read(f"{name}.made")))


def _replay(engine: ControlSocket, name: str) -> ReplayGauges:
    return ReplayGauges(
        checked=int(engine.read(f"{name}.checked")),
        fill=float(engine.read(f"{name}.fill")),
        load=float(engine.read(f"{name}.load")),
        overloads=int(engine.read(f"{name}.overloads")),
        sources=int(engine.read(f"{name}.sources")),
    )
