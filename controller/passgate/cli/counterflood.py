"""`passgate cll plan`: the parameters of counter-flooding."""

import json
from fractions import Fraction
from typing import Annotated, Any

import typer

from passgate import rates
from passgate.analysis import counterflood, units
from passgate.errors import UserError
from passgate.lan.counterflood import element, settings_text

app = typer.Typer()


# The values are text, so that a wrong one gets a line that names it and not a page of usage.
@app.command(epilog="Example: passgate cll plan --attackers 2 --rate 1Gbps --checks 8000")
def plan(
    attackers: Annotated[str, typer.Option(metavar="G", help="The most attackers, each with a link.")] = "3",
    flooders: Annotated[str, typer.Option(metavar="H", help="The most honest hosts flooding at once.")] = "2",
    unbalance: Annotated[
        str, typer.Option(metavar="SHARE", help="How much of its fair share a flood gets at worst.")
    ] = "0.4",
    rate: Annotated[str, typer.Option("--rate", metavar="RATE", help="The links' rate.")] = "100Mbps",
    mtu: Annotated[str, typer.Option(metavar="BYTES", help="The wire's MTU.")] = "1500",
    checks: Annotated[
        str, typer.Option(metavar="N", help="The handshakes that the slowest host can check in a second.")
    ] = "3663",
    load: Annotated[str, typer.Option(metavar="SHARE", help="The part of its time to spend so.")] = "25%",
    verify: Annotated[
        str | None, typer.Option(metavar="V", help="Checks in a period, in place of 4 / k.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Report as JSON.")] = False,
) -> None:
    """Work out the settings of counter-flooding. The defaults are the thesis's office LAN."""
    lan = counterflood.Lan(
        attackers=units.parse_count("--attackers", attackers),
        flooders=units.parse_count("--flooders", flooders),
        unbalance=_share("--unbalance", unbalance),
        rate=_rate(rate),
        mtu=units.parse_count("--mtu", mtu),
    )
    planned = counterflood.plan(
        lan,
        units.parse_count("--checks", checks) * _share("--load", load),
        None if verify is None else units.parse_count("--verify", verify),
    )
    print(json.dumps(_report(planned)) if as_json else _text(planned))


def _share(name: str, text: str) -> Fraction:
    share = Fraction(units.parse_share(name, text)).limit_denominator(10**9)
    if not 0 < share <= 1:
        raise UserError(f"{name}: {text!r} must be above 0 and at most 1, or 100%")
    return share


def _rate(text: str) -> int:
    try:
        return rates.bits_per_second(text)
    except ValueError as error:
        raise UserError(f"--rate: {error}") from None


def _columns(planned: counterflood.Plan) -> dict[str, dict[str, Any]]:
    return {
        name: {
            "period": float(timing.period),
            "duration": float(timing.duration),
            "flood": float(timing.flood),
            "delay_bound": float(timing.delay_bound),
            "frames": timing.frames,
            "copies": timing.copies,
            "random_success": planned.random_success(timing),
            "random_success_at_longest": planned.random_success_at_longest(timing),
        }
        for name, timing in (("thesis", planned.thesis), ("safe", planned.safe))
    }


def _report(planned: counterflood.Plan) -> dict[str, Any]:
    return {
        "share": float(planned.lan.share),
        "verify": planned.verify,
        **_columns(planned),
        "memory": planned.memory,
        "settings": settings_text(planned.settings()),
        "element": element(planned.settings(), planned.lan.mtu),
    }


def _text(planned: counterflood.Plan) -> str:
    time, count, chance = (lambda it: f"{it * 1000:.1f} ms"), str, (lambda it: f"{it:.1%}")
    rows: list[tuple[str, str, Any]] = [
        ("Period t", "period", time),
        ("Duration p", "duration", time),
        ("A flood lasts, 2p", "flood", time),
        ("A message waits under p + 2t", "delay_bound", time),
        ("Frames in a period, n", "frames", count),
        ("Honest copies among them, m", "copies", count),
        ("Random choice would succeed", "random_success", chance),
        ("  and with p = t", "random_success_at_longest", chance),
    ]
    report = _report(planned)
    return "\n".join(
        [
            f"Share of the link k = {report['share']:.3g}, checks in a period v = {planned.verify}",
            "",
            f"{'':<30}{'Thesis':>10}{'Whole frames':>15}",
            *(
                f"{title:<30}{show(report['thesis'][key]):>10}{show(report['safe'][key]):>15}"
                for title, key, show in rows
            ),
            "",
            f"A period at the full rate fills {planned.memory / 1024:.0f} KiB. Give every host one of:",
            "",
            f"--counter-flooding {report['settings']}",
            report["element"],
        ]
    )
