"""`passgate replay plan`: the settings and memory that replay suppression needs."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

import typer

from passgate.analysis import replay, units

_EXAMPLE = "Example: passgate replay plan --rate 14.88Mpps --jitter 100ms --false-positives 5e-6"

app = typer.Typer(no_args_is_help=True, help="Plan replay suppression.", epilog=_EXAMPLE)


def _fixed(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning, rich_help_panel="To evaluate a given setting")


# The values are text, so that a wrong one gets a line that names it and not a page of usage.
@app.command(epilog=_EXAMPLE)
def plan(
    rate: Annotated[str, typer.Option(metavar="PPS", help="Packets per second to check.")] = "14.88M",
    jitter: Annotated[
        str, typer.Option(metavar="TIME", help="The most by which two packets' delays differ.")
    ] = "100ms",
    false_positives: Annotated[
        str, typer.Option(metavar="SHARE", help="The most honest packets to drop, at the peak.")
    ] = "5e-6",
    interval: Annotated[
        str, typer.Option(metavar="TIME", help="How long a sequence number lasts, in all ASes.")
    ] = "10ms",
    sources: Annotated[str, typer.Option(metavar="N", help="The most windows to keep.")] = "500000",
    delay: Annotated[str | None, _fixed("TIME", "How much slower an idle window advances.")] = None,
    window: Annotated[str | None, _fixed("M", "Sequence numbers that a packet may be behind.")] = None,
    filters: Annotated[str, _fixed("N", "More filters need less memory and more cache lines.")] = "2",
    rotation: Annotated[str | None, _fixed("TIME", "How long each filter is written.")] = None,
    blocks: Annotated[str | None, _fixed("N", "64-byte blocks in each filter.")] = None,
    hashes: Annotated[str | None, _fixed("K", "Bits that each packet sets.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Report as JSON.")] = False,
) -> None:
    """Size a ReplayFilter for a packet rate, a jitter and a false-positive target."""

    def given(parse: Callable[[str, str], Any], name: str, text: str | None) -> Any:
        return None if text is None else parse(name, text)

    planned = replay.plan(
        units.parse_packet_rate("--rate", rate),
        units.parse_duration("--jitter", jitter),
        units.parse_share("--false-positives", false_positives),
        units.parse_duration("--interval", interval),
        delay=given(units.parse_duration, "--delay", delay),
        window=given(units.parse_count, "--window", window),
        filters=units.parse_count("--filters", filters),
        rotation=given(units.parse_duration, "--rotation", rotation),
        blocks=given(units.parse_count, "--blocks", blocks),
        hashes=given(units.parse_count, "--hashes", hashes),
        sources=units.parse_count("--sources", sources),
    )
    print(json.dumps(_report(planned)) if as_json else _text(planned))


def _report(planned: replay.Plan) -> dict[str, Any]:
    report = asdict(planned)
    for name in ("jitter", "interval", "delay", "rotation"):
        report[name] = report[name].total_seconds()
    return report | {
        "window_memory": planned.window_memory,
        "meets_target": planned.meets_target,
        "element": planned.element(),
    }


def _text(planned: replay.Plan) -> str:
    time = units.duration_text
    lines = [
        f"{planned.rate:,} packets/s, jitter {time(planned.jitter)}, "
        f"false positives up to {planned.target:g}",
        f"T = {time(planned.interval)}, Delta = {time(planned.delay)}, M = {planned.window}, "
        f"N = {planned.filters}, L = {time(planned.rotation)}",
        "",
        f"{'Filters':<10}{'Blocks':>10}{'Hashes':>8}{'Memory':>12}{'Mean rate':>12}{'Peak rate':>12}",
    ]
    for name, sizing in (("blocked", planned.blocked), ("standard", planned.standard)):
        rates = sizing.false_positives
        lines.append(
            f"{name:<10}{sizing.blocks:>10}{sizing.hashes:>8}{_size(sizing.memory):>12}"
            f"{rates.mean:>12.2e}{rates.peak:>12.2e}"
        )
    lines += ["", f"The windows of {planned.sources:,} sources take {_size(planned.window_memory)} more."]
    if not planned.meets_target:
        lines.append("These blocked filters miss the target at their peak.")
    if planned.interval != replay.DEFAULT_INTERVAL:
        lines.append(f"Every AS's PassportState needs INTERVAL {time(planned.interval)}.")
    return "\n".join([*lines, "", planned.element()])


def _size(size: int) -> str:
    return f"{size / 2**20:.1f} MiB" if size >= 2**20 else f"{size / 2**10:.1f} KiB"
