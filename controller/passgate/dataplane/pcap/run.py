"""`pcap stamp` and `pcap verify`: one run of an engine over one capture."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from passgate.dataplane.engines import ENGINE_NAMES, Engine, find_engine
from passgate.dataplane.pcap.path import CapturePath
from passgate.dataplane.pcap.reader import Reader
from passgate.dataplane.pcap.spool import Spool
from passgate.dataplane.pcap.station import Station, Traces, run_elements
from passgate.dataplane.pcap.writer import writing
from passgate.errors import UserError
from passgate.inputs import exists, open_bytes
from passgate.wire import verdicts

if TYPE_CHECKING:
    from passgate.dataplane.pcap.bmv2 import Bmv2

VERDICTS = ("stamped", "verified", "demoted", "dropped", "legacy", "skipped")
# The reasons of the packets that a replay filter checks, if they have a sequence number.
_AUTHENTIC = (
    "transit_ok",
    "destination_ok",
    "demoted_delivered",
    "replay_stale",
    "replay_duplicate",
    "replay_table_full",
)


@dataclass(frozen=True)
class Report:
    packets: int
    verdicts: dict[str, int]
    reasons: dict[str, int]
    warnings: tuple[str, ...]
    wrong_checksums: int = 0  # mended, or left as they were in skipped packets


def choose_engine(name: str | None, *, stamps: bool) -> "Engine | Bmv2":
    if name is None or name in ENGINE_NAMES:
        return find_engine(name)
    if name != "bmv2":
        raise UserError(f"unknown engine '{name}': choose from {', '.join(ENGINE_NAMES)}, bmv2")
    if stamps:
        raise UserError("the P4 pipeline verifies but does not stamp: use builtin, click or fastclick")
    from passgate.dataplane.pcap.bmv2 import Bmv2  # gRPC is slow to import

    return Bmv2()


def process(
    engine: "Engine | Bmv2",
    source: Path,
    output: Path,
    path: CapturePath,
    position: int,
    seed: int,
    replay: bool = False,
) -> Report:
    """Does what the AS at `position` would: the first stamps, and any other verifies."""
    with _reading(source, output) as reader, writing(output) as stream, ExitStack() as stack:
        with copying(reader):
            spool = Spool(stack.enter_context(scratch_directory()), reader)
            spool.fill()
            station = path.station(position, seed, replay)
            counters = run_station(engine, station, spool.engine_input, spool.engine_output)
        report = make_report(reader, *tally(counters), spool.wrong_checksums)
        spool.drain(stream, report.packets - report.verdicts["dropped"])
    warnings = replay_warnings(reader, counters, replay and spool.clock.wrapped)
    return replace(report, warnings=(*report.warnings, *warnings))


@contextmanager
def scratch_directory() -> Iterator[Path]:
    """It has mode 0700, for it holds keys and the user's traffic."""
    with TemporaryDirectory(prefix="passgate-pcap-") as name:
        yield Path(name)


@contextmanager
def copying(reader: Reader) -> Iterator[None]:
    """For a block that writes only in the scratch directory."""
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot copy {reader.name} to the temporary directory: {error.strerror}") from None


def run_station(
    engine: "Engine | Bmv2", station: Station, frames: Path, output: Path | None, traces: Traces | None = None
) -> dict[str, str]:
    """Returns the handlers' values. The P4 pipeline does not stamp, so `builtin` does that for it."""
    if isinstance(engine, Engine):
        return run_elements(engine, station, frames, output, traces)
    if station.stamps:
        return run_elements(find_engine("builtin"), station, frames, output, traces)
    return engine.verify(station, frames, output, traces)


@contextmanager
def _reading(source: Path, output: Path) -> Iterator[Reader]:
    with open_bytes(source) as (stream, name):
        if exists(output) and output.is_file() and os.path.samestat(os.fstat(stream.fileno()), output.stat()):
            raise UserError(f"{output} is both IN and OUT; give OUT another name")
        yield Reader(stream, name)


def verdict_of(reason: str) -> str:
    """What no step judges, such as a packet that has a shim already, is left as it is, like the skipped."""
    verdict = verdicts.VERDICTS[reason]
    return "skipped" if verdict == "passed" else verdict


def by_verdict(reasons: Mapping[str, int]) -> dict[str, int]:
    counts = dict.fromkeys(VERDICTS, 0)
    for reason, count in reasons.items():
        counts[verdict_of(reason)] += count
    return counts


def tally(counters: Mapping[str, str]) -> tuple[Counter[str], int]:
    """The packets by their last reason, and how many had their checksum mended."""
    reasons: Counter[str] = Counter()
    for handler, text in counters.items():
        if handler.endswith(".reasons"):
            reasons.update({name: int(number) for name, number in map(str.split, text.strip().splitlines())})
    del reasons["sound"]
    return reasons, int(counters["capture.mended"])


def make_report(reader: Reader, reasons: Counter[str], mended: int, wrong_checksums: int) -> Report:
    if reasons.total() != reader.count:
        raise UserError(f"the engine judged {reasons.total()} of the {reader.count} packets in {reader.name}")
    cut = f"{reader.name} is truncated; used the {reader.count} whole packets before the cut"
    shown = dict(sorted((reasons + Counter(checksum_mended=mended)).items()))
    warnings = (cut,) if reader.truncated else ()
    return Report(reader.count, by_verdict(reasons), shown, warnings, wrong_checksums)


def replay_warnings(reader: Reader, counters: Mapping[str, str], wrapped: bool) -> Iterator[str]:
    if wrapped:
        yield f"{reader.name} runs for more than 248 days, so sequence numbers wrap and old copies can pass"
    if "replay.checked" not in counters:
        return
    reasons, _ = tally(counters)
    if unnumbered := sum(reasons[reason] for reason in _AUTHENTIC) - int(counters["replay.checked"]):
        packets = "packet has" if unnumbered == 1 else "packets have"
        yield f"{unnumbered} authentic {packets} no sequence number, so copies pass; stamp with --replay"
    if int(counters["replay.overloads"]):
        yield f"the timestamps of {reader.name} are too dense for the replay filter, which may drop originals"
