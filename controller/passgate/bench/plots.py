"""The benchmarks' figures. Each is drawn only if its rows were measured."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from passgate.bench.findings import Row

OURS, PEERS, STAMPING = "#0072B2", "#999999", "#D55E00"
HOPS = range(2, 9)

_CORE = {
    "verify-one-key": "verify, one source",
    "verify-skewed": "verify, skewed sources",
    "verify": "verify",
    "verify-transit": "verify in transit",
    "verify-ipv6": "verify, IPv6",
    "verify-replay": "verify and suppress replays",
    "stamp-4-hops": "stamp 4 ASes (three MACs)",
    "piskes-verify": "PISKES: derive and verify a query",
    "piskes-guard": "PISKES: the whole DNS guard",
}
_MACS = {
    "ipsec-mb-cmac-prefetched": "ipsec-mb CMAC alone, keys prefetched",
    "ipsec-mb-cmac": "ipsec-mb CMAC alone",
    "nettle-umac": "nettle UMAC alone",
    "openssl-cmac": "OpenSSL CMAC alone",
}


def draw(measured: Sequence[Row]) -> dict[str, Figure]:
    rows = {row.name: row for row in measured}
    figures = {}
    if "verify" in rows:
        bars = [(label, rows[name], name in _CORE) for name, label in (_CORE | _MACS).items() if name in rows]
        figures["packets"] = _bars("One core, 80,000 keys, 1.35 million prefixes", bars)
    if all(f"stamp-{hops}-hops" in rows for hops in HOPS):
        figures["hops"] = _hops(rows)
    for group, title in (("memory-", "Whole engines, packets from memory"), ("veth-", "Through veth")):
        bars = [
            (name.removeprefix(group).replace("-", ", ", 1), row, name.endswith("verify"))
            for name, row in rows.items()
            if name.startswith(group)
        ]
        if bars:
            figures[group.rstrip("-")] = _bars(title, bars)
    return figures


def _bars(title: str, bars: Sequence[tuple[str, Row, bool]]) -> Figure:
    figure = Figure(figsize=(7.5, 1.1 + 0.3 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for place, (_, row, ours) in enumerate(bars):
        rate, slower, faster = _rate(row)
        axes.barh(place, rate, xerr=[[slower], [faster]], color=OURS if ours else PEERS, ecolor="#333333")
        label = f"{row.ns_per_packet:,.0f} ns"
        axes.annotate(label, (rate + faster, place), (4, 0), textcoords="offset points", va="center")
    axes.set_yticks(range(len(bars)), [label for label, _, _ in bars])
    axes.invert_yaxis()
    axes.margins(x=0.14)
    axes.set(title=title, xlabel="Million packets a second (median and range)")
    _tidy(axes)
    return figure


def _hops(rows: dict[str, Row]) -> Figure:
    """The Passport paper's Figures 5 and 6."""
    figure = Figure(figsize=(7.5, 3.3), layout="constrained")
    rates, times = figure.subplots(1, 2)
    for work, color, marker in (("verify", OURS, "o"), ("stamp", STAMPING, "s")):
        series = [rows[f"{work}-{hops}-hops"] for hops in HOPS]
        rate, *spread = zip(*map(_rate, series), strict=True)
        rates.errorbar(HOPS, rate, spread, color=color, marker=marker, label=work)
        times.plot(HOPS, [row.ns_per_packet for row in series], color=color, marker=marker)
    for axes, label in ((rates, "Million packets a second"), (times, "Nanoseconds a packet")):
        axes.set(xlabel="ASes on the path", ylabel=label, xticks=HOPS, ylim=(0, None))
        _tidy(axes)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def _rate(row: Row) -> tuple[float, float, float]:
    """In millions a second, with the distances to the slowest and the fastest round."""
    rate = 1000 / row.ns_per_packet
    # Linux's forwarding is timed as a difference, so one of its rounds can come out at zero or less.
    return rate, rate - 1000 / row.highest, 1000 / row.lowest - rate if row.lowest > 0 else 0


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
