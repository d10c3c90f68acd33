"""`pcap stamp` and `pcap verify`: one run of an engine over one capture."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from passgate.bundle import CONFIGS
from passgate.dataplane.engines import ENGINE_NAMES, Engine, find_engine, quote
from passgate.dataplane.pcap.path import CapturePath, filter_seed, first_nonce
from passgate.dataplane.pcap.reader import Reader
from passgate.dataplane.pcap.spool import Spool
from passgate.dataplane.pcap.writer import replacing
from passgate.dataplane.tables import key_lines, route_lines
from passgate.errors import UserError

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
    try:
        # The directory has mode 0700: it holds keys, and the user's traffic.
        with _reading(source, output) as reader, replacing(output) as stream, TemporaryDirectory() as scratch:
            spool = Spool(Path(scratch), reader)
            spool.fill()
            step = "verify" if position else "stamp"
            if isinstance(engine, Engine):
                counters = _run_elements(engine, Path(scratch), spool, path, position, seed, replay)
            else:
                counters = engine.verify(spool, path, position, seed, replay)
            report = _report(reader, counters, step, wrapped=replay and spool.clock.wrapped)
            spool.drain(stream)
            return report
    except OSError as error:
        raise UserError(f"cannot make {output} from {source}: {error.strerror}") from None


@contextmanager
def _reading(source: Path, output: Path) -> Iterator[Reader]:
    piped = str(source) == "-"
    stream: BufferedReader
    try:
        stream = os.fdopen(sys.stdin.fileno(), "rb", closefd=False) if piped else source.open("rb")
    except OSError as error:
        raise UserError(f"cannot read {source}: {error.strerror}") from None
    with stream:
        if output.is_file() and os.path.samestat(os.fstat(stream.fileno()), output.stat()):
            raise UserError(f"{output} is both IN and OUT; give OUT another name")
        yield Reader(stream, "standard input" if piped else str(source))


def _run_elements(
    engine: Engine, directory: Path, spool: Spool, path: CapturePath, position: int, seed: int, replay: bool
) -> dict[str, str]:
    variables = _variables(directory, spool, path, position, seed)
    step = "verify" if position else "stamp"
    handlers = ["capture.mended", *(f"{e}.{h}" for e in ("capture", step) for h in ("verdicts", "reasons"))]
    config = f"pcap-{step}.click"
    if replay and position:
        config = "pcap-verify-replay.click"
        variables["SEED"] = str(filter_seed(seed, path.ases[position]))
        handlers += ["replay.checked", "replay.overloads"]
    elif replay:
        variables["SEQUENCE"] = "true"
    return engine.run(CONFIGS / config, variables, handlers)


def _variables(directory: Path, spool: Spool, path: CapturePath, position: int, seed: int) -> dict[str, str]:
    routes, keys = directory / "routes", directory / "keys"
    routes.write_text("".join(route_lines(path.routes(position))))
    keys.write_text("".join(key_lines(0, path.peers(position, seed))))
    variables = {
        "IN": spool.engine_input,
        "OUT": spool.engine_output,
        "AS": path.ases[position],
        "SOURCE_AS": path.ases[0],
        "ROUTES": routes,
        "KEYS": keys,
        **({"NEIGHBOR": path.ases[position - 1]} if position else {"NONCE": first_nonce(seed)}),
    }
    return {name: quote(v) if isinstance(v, Path) else str(v) for name, v in variables.items()}


def _report(reader: Reader, counters: Mapping[str, str], step: str, wrapped: bool) -> Report:
    verdicts = _counts(counters[f"{step}.verdicts"])
    # The stamper passes a packet that has a shim already. Like the skipped ones, it is left as it is.
    verdicts["skipped"] += verdicts.pop("passed", 0) + _counts(counters["capture.verdicts"])["skipped"]
    if verdicts.total() != reader.count:
        raise UserError(
            f"the engine judged {verdicts.total()} of the {reader.count} packets in {reader.name}"
        )
    reasons = _counts(counters[f"{step}.reasons"]) + _counts(counters["capture.reasons"])
    del reasons["sound"]
    reasons += Counter(checksum_mended=int(counters["capture.mended"]))
    all_verdicts = {name: verdicts[name] for name in VERDICTS}
    warnings = tuple(_warnings(reader, counters, reasons, wrapped))
    return Report(reader.count, all_verdicts, dict(sorted(reasons.items())), warnings)


def _warnings(
    reader: Reader, counters: Mapping[str, str], reasons: Counter[str], wrapped: bool
) -> Iterator[str]:
    if reader.truncated:
        yield f"{reader.name} is truncated; used the {reader.count} whole packets before the cut"
    if wrapped:
        yield f"{reader.name} runs for more than 248 days, so sequence numbers wrap and old copies can pass"
    if "replay.checked" not in counters:
        return
    if unnumbered := sum(reasons[reason] for reason in _AUTHENTIC) - int(counters["replay.checked"]):
        packets = "packet has" if unnumbered == 1 else "packets have"
        yield f"{unnumbered} authentic {packets} no sequence number, so copies pass; stamp with --replay"
    if int(counters["replay.overloads"]):
        yield f"the timestamps of {reader.name} are too dense for the replay filter, which may drop originals"


def _counts(text: str) -> Counter[str]:
    return Counter({name: int(number) for name, number in map(str.split, text.strip().splitlines())})
