"""Plays frames through a real element on an engine, and holds the result against the model's."""

from itertools import zip_longest

from passgate.dataplane.engines import quote
from passgate.dataplane.pcap.links import ETHERNET
from passgate.dataplane.pcap.reader import NANOSECONDS, Reader, Record
from passgate.dataplane.pcap.writer import write_pcap
from passgate.dataplane.tables import key_lines, route_lines
from vectors.vector import OUTPUTS


def play(engine, setup, frames, directory):
    """Returns each frame's reason, and the frames that left by each output."""
    with (directory / "in.pcap").open("wb") as stream:
        write_pcap(
            stream, ETHERNET, (Record(NANOSECONDS + n * 1000, ETHERNET, f) for n, f in enumerate(frames))
        )
    config = directory / "vectors.click"
    config.write_text(_config(setup, directory))
    engine.run(config, {}, ["element.count"])
    outputs = []
    for output in range(OUTPUTS[setup.element]):
        with (directory / f"{output}.pcap").open("rb") as stream:
            outputs.append([record.data for record in Reader(stream, stream.name)])
    return (directory / "trace").read_text().split(), outputs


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


def _config(setup, directory):
    lines, arguments = ["require(passgate);"], _arguments({**setup.arguments, "TRACE": directory / "trace"})
    if router := setup.router:
        files = {"ROUTES": directory / "routes", "KEYS": directory / "keys"}
        files["ROUTES"].write_text("".join(route_lines(router.routes())))
        files["KEYS"].write_text("".join(key_lines(router.parity, router.peers())))
        lines.append(f"state :: PassportState({_arguments({**router.arguments(), **files})});")
        arguments = f"state, {arguments}"
    lines.append(
        f"FromDump({quote(directory / 'in.pcap')}, STOP true) -> element :: {setup.element}({arguments});"
    )
    for output in range(OUTPUTS[setup.element]):
        dump = quote(directory / f"{output}.pcap")
        lines.append(f"element[{output}] -> ToDump({dump}, SNAPLEN 262144, NANO false);")
    return "\n".join(lines) + "\n"


def _arguments(values):
    return ", ".join(f"{name} {_word(value)}" for name, value in values.items() if value is not None)


def _word(value):
    if isinstance(value, tuple):
        return '"' + " ".join(map(str, value)) + '"'
    if isinstance(value, int | str):
        return str(value).lower()
    return quote(value)
