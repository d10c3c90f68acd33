"""Plays frames through real elements on an engine, and holds the result against the model's."""

import contextlib
from collections import Counter
from itertools import zip_longest

from passgate.dataplane.counters import PeerCounts
from passgate.dataplane.engines import quote
from passgate.dataplane.pcap.links import ETHERNET
from passgate.dataplane.pcap.reader import Reader, Record
from passgate.dataplane.pcap.writer import write_pcap
from passgate.dataplane.tables import key_lines, route_lines
from passgate.wire.model import State
from support.waiting import wait_until
from support.workbench import running
from vectors.reservations import Table
from vectors.vector import OUTPUTS, timestamps


def play(engine, setup, frames, directory, times=None):
    """Returns each frame's reason, and the frames that left by each output."""
    (reasons,), outputs = play_chain(engine, [setup], frames, directory, times)
    return reasons, outputs


def play_chain(engine, setups, frames, directory, times=None):
    """Joins the elements by their outputs 0. Returns each one's reasons, and the last one's outputs."""
    return _run(engine, setups, frames, directory, times, ["element0.count"])[:2]


def assert_plays_as_the_model(engine, setup, frames, directory, labels, expected, times=None):
    """`expected` is the model's outcomes and its state after them. The counters must agree too."""
    outcomes, state = expected
    counts = _model_counts(outcomes, state)
    (reasons,), outputs, values = _run(engine, [setup], frames, directory, times, list(counts))
    assert_agreement(labels, frames, outcomes, reasons, outputs)
    assert {handler: sorted(text.splitlines()) for handler, text in values.items()} == counts


def peer_counts(state):
    """The model's, for each AS with a count."""
    rows = {asn: PeerCounts(**peer.counts) for asn, peer in state.peers.items()}
    return {asn: counts for asn, counts in rows.items() if any(counts)}


def _model_counts(outcomes, state):
    """Each handler's lines."""
    tallies = {
        "verdicts": Counter(it.verdict for it in outcomes),
        "spared": Counter(it.reason for it in outcomes if it.spared),
        "tally": Counter(f"{it.verdict} {it.reason}" for it in outcomes),
    }
    counts = {
        f"element0.{handler}": sorted(f"{name} {count}" for name, count in tally.items())
        for handler, tally in tallies.items()
    }
    counts["element0.made"] = [str(sum(max(len(it.emitted) - 1, 0) for it in outcomes))]
    if isinstance(state, State):
        rows = peer_counts(state).items()
        counts["state.peer_counts"] = sorted(" ".join(map(str, (asn, *row))) for asn, row in rows)
    return counts


def _run(engine, setups, frames, directory, times, handlers):
    records = (Record(t, ETHERNET, f) for t, f in zip(timestamps(frames, times), frames, strict=True))
    with (directory / "in.pcap").open("wb") as stream:
        write_pcap(stream, ETHERNET, records)
    if any(getattr(setup.router, "lapsed", False) for setup in setups):
        values = _run_lapsed(engine, setups, len(frames), directory, handlers)
    else:
        config = directory / "vectors.click"
        config.write_text(_config(setups, directory, "STOP true"))
        values = engine.run(config, {}, handlers)
    outputs = []
    for output in range(OUTPUTS[setups[-1].element]):
        with (directory / f"{output}.pcap").open("rb") as stream:
            outputs.append([record.data for record in Reader(stream, stream.name)])
    return [(directory / f"trace{n}").read_text().split() for n in range(len(setups))], outputs, values


def _run_lapsed(engine, setups, count, directory, handlers):
    """Only a running engine can be given a lease, so the frames wait until that has lapsed."""
    text = _config(setups, directory, "ACTIVE false")
    with contextlib.chdir(directory), running(engine, text) as (process, control):
        control.write("state.lease", "1ms")
        wait_until(lambda: control.read("state.lease").strip() == "lapsed")
        control.write("source.active", "true")
        wait_until(lambda: int(control.read("element0.count")) == count)
        values = {handler: control.read(handler) for handler in handlers}
        process.terminate()  # it closes its captures and traces
        process.wait(20)
    return values


def assert_agreement(labels, frames, outcomes, reasons, outputs):
    """Fails at the first frame whose reason, outputs or bytes differ between the model and the engine."""
    waiting = [iter(output) for output in outputs]
    for label, frame, outcome, reason in zip_longest(labels, frames, outcomes, reasons):
        assert frame is not None, "the engine traced more packets than it was given"
        context = f"{label}\ninput  {frame.hex()}"
        assert reason == outcome.reason, f"{context}\nmodel  {outcome.reason}\nengine {reason}"
        for output, expected in outcome.emitted:
            got = next(waiting[output], b"")
            assert got == expected, (
                f"{context}\n{reason}, output {output}\nmodel  {expected.hex()}\nengine {got.hex()}"
            )
    for output, rest in enumerate(waiting):
        assert next(rest, None) is None, f"the engine sent more frames to output {output} than the model"


def _config(setups, directory, playing):
    """A config has at most one state of each kind, which its elements share."""
    states, elements = {}, []
    for n, setup in enumerate(setups):
        arguments = _arguments({**setup.arguments, "TRACE": directory / f"trace{n}"})
        if isinstance(setup.router, Table):
            states["fpac"], arguments = _fpac_state(setup.router, directory), f"fpac, {arguments}"
        elif setup.router:
            states["state"], arguments = _passport_state(setup.router, directory), f"state, {arguments}"
        elements.append(f"element{n} :: {setup.element}({arguments})")
    lines = ["require(passgate);", *states.values()]
    lines.append(f"source :: FromDump({quote(directory / 'in.pcap')}, {playing}) -> {' -> '.join(elements)};")
    for output in range(OUTPUTS[setups[-1].element]):
        dump = quote(directory / f"{output}.pcap")
        lines.append(f"element{len(setups) - 1}[{output}] -> ToDump({dump}, SNAPLEN 262144, NANO false);")
    return "\n".join(lines) + "\n"


def _passport_state(router, directory):
    files = {"ROUTES": directory / "routes", "KEYS": directory / "keys"}
    files["ROUTES"].write_text("".join(route_lines(router.routes())))
    files["KEYS"].write_text("".join(key_lines(router.parity, router.peers())))
    text = f"state :: PassportState({_arguments({**router.arguments(), **files})});"
    if router.replay:
        text += f"\nreplay :: ReplayFilter(state, {_arguments(router.replay.arguments())});"
    return text


def _fpac_state(table, directory):
    file = directory / "reservations"
    file.write_text(table.lines())
    return f"fpac :: FpacState(RESERVATIONS {quote(file)}, PROTOCOL {table.protocol}, CLOCK packets);"


def _arguments(values):
    return ", ".join(f"{name} {_word(value)}" for name, value in values.items() if value is not None)


def _word(value):
    if isinstance(value, tuple):
        return '"' + " ".join(map(str, value)) + '"'
    if isinstance(value, int | str):
        return str(value).lower()
    return quote(value)
