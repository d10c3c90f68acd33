"""The Click config of a host. Its engine runs in the host's folder, so the files need no path."""

from passgate.dataplane.engines import quote
from passgate.lan.cll import folder
from passgate.lan.cll.settings import Settings

STATE, SEND, RECEIVE, FILTER = "state", "send", "receive", "filter"

_ETHERNET_BYTES = 18
_NO_FILTER = "elementclass WireFilter { input[0] -> [0]output; input[1] -> [1]output; }"


def host_config(settings: Settings, mtu: int) -> str:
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
        **settings.arguments,
    }
    state = ",\n    ".join(f"{name} {value}" for name, value in arguments.items())
    return f"""{devices(settings, mtu)}
{settings.filter or _NO_FILTER}

{STATE} :: CLLState({state});
{FILTER} :: WireFilter;

from_stack -> {SEND} :: CLLSend({STATE}) -> [1]{FILTER}[1] -> to_wire;
from_wire -> [0]{FILTER}[0] -> {RECEIVE} :: CLLReceive({STATE}) -> to_stack;
{SEND}[1] -> to_stack;
{RECEIVE}[1] -> [1]{FILTER};
"""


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
