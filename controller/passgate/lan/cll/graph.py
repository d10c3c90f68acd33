"""The Click config of a host. Its engine runs in the host's folder, so the files need no path."""

from typing import NamedTuple

from passgate.dataplane.engines import quote
from passgate.errors import UserError
from passgate.lan import counterflood
from passgate.lan.cll import folder
from passgate.lan.cll.plumbing import Link
from passgate.lan.cll.settings import Settings, click_arguments

STATE, SEND, SORT, RECEIVE = "state", "cll/send", "cll/sort", "cll/receive"
# Those that a host with a defence of the handshake has.
DEFENCE_ELEMENTS = ("defence/receive", "defence/send", "puzzles/guard", "puzzles/solver")

_ETHERNET_BYTES = 18
_PUZZLE_RATE = 500
_DEFAULT_CHECKS = 2000


class _Parts(NamedTuple):
    """Click text, and the arguments of CLLState that go with it."""

    text: str
    arguments: dict[str, str]


def host_config(settings: Settings, mtu: int) -> str:
    outer, inner = _next_to_wire(settings, mtu), _round_handshakes(settings, mtu)
    arguments = {
        "AUTHORITY": folder.AUTHORITY,
        "CERTIFICATE": folder.CERTIFICATE,
        "KEY": folder.KEY,
        "STATE": folder.STATE,
        "MTU": str(mtu),
        "ENCRYPT": str(settings.encrypt).lower(),
        "ROLLOVER": f"{settings.rollover}s",
        "SKEW": f"{settings.skew}s",
        **({"LEGACY": quote(" ".join(settings.legacy))} if settings.legacy else {}),
        **outer.arguments,
        **inner.arguments,
        **settings.arguments,
    }
    return f"""{devices(settings, mtu)}
require(library cll.click);
{STATE} :: CLLState({_listed(arguments)});
cll :: CLL({STATE});
from_stack -> [1]cll[0] -> to_stack;

{outer.text}
{inner.text}
"""


def _next_to_wire(settings: Settings, mtu: int) -> _Parts:
    if settings.filter is not None:
        return _Parts(f"{settings.filter}\nfilter :: WireFilter;\n{_through('filter', settings)}", {})
    if (terms := settings.counter_flooding) is not None:
        text = f"require(library {counterflood.LIBRARY});\ndefence :: {counterflood.stage(terms, mtu)};\n"
        return _Parts(text + _through("defence", settings), {"CHECKS": str(counterflood.checks(terms))})
    return _Parts(f"from_wire -> {_into_cll(settings)} -> to_wire;\n", {})


def _through(element: str, settings: Settings) -> str:
    return f"from_wire -> [0]{element}[0] -> {_into_cll(settings)} -> [1]{element}[1] -> to_wire;\n"


def _into_cll(settings: Settings) -> str:
    return "PuzzleAlerts(puzzles/solver) -> [0]cll[1]" if "INTERACTIVE" in _puzzles(settings) else "[0]cll[1]"


def _puzzles(settings: Settings) -> dict[str, str]:
    given = [] if settings.puzzles is None or settings.puzzles == "default" else settings.puzzles.split(",")
    return {"RATE": str(_PUZZLE_RATE)} | click_arguments("--puzzles", given)


def _round_handshakes(settings: Settings, mtu: int) -> _Parts:
    way_out = (
        "[1]filter"
        if settings.filter is not None
        else "[1]defence"
        if settings.counter_flooding
        else "to_wire"
    )
    if settings.puzzles is None:
        return _Parts(f"cll[2] -> [2]cll;\ncll[3] -> {way_out};", {})
    terms = _puzzles(settings)
    if not terms["RATE"].isdecimal() or len(terms["RATE"]) > 6:
        raise UserError("--puzzles: rate is the number of handshakes to check in a second")
    beacons = f"{terms['BEACONS']} :: PuzzleBeacons;\n" if "BEACONS" in terms else ""
    variables = {"$MTU": str(mtu)} | {f"${it}": terms.pop(it) for it in ("UNPAID", "EAGER") if it in terms}
    if "INTERACTIVE" in terms:
        variables["$ETHERNET"] = Link.find(settings.wire).mac
    text = f"""require(library puzzles.click);
define({_listed(variables)});
{beacons}puzzles :: PuzzleHandshakes({_listed(terms)});
cll[2] -> [0]puzzles[0] -> [2]cll;
cll[3] -> [1]puzzles[1] -> {way_out};"""
    # The guard is the budget: what it lets through must be checked.
    return _Parts(text, {"CHECKS": str(max(_DEFAULT_CHECKS, 2 * int(terms["RATE"])))})


def _listed(arguments: dict[str, str]) -> str:
    return ",\n    ".join(f"{name} {value}" for name, value in arguments.items())


def devices(settings: Settings, mtu: int) -> str:
    """Declares from_wire, to_wire, from_stack and to_stack."""
    receiving = (
        f"METHOD LINUX, PROMISC true, SNIFFER true, BURST 32, HEADROOM 256, SNAPLEN {mtu + _ETHERNET_BYTES}"
    )
    sides = "".join(
        f"from_{side} :: FromDevice({device}, {receiving});\n"
        f"to_{side} :: Queue(1000) -> ToDevice({device}, METHOD LINUX, BURST 32);\n"
        for side, device in (("wire", settings.wire), ("stack", settings.stack_side))
    )
    return f"""// Written by `passgate cll host` each time it starts.
require(passgate);

ControlSocket(unix, {folder.SOCKET});
{sides}"""
