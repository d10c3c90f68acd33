"""No handler that can be read, of any element, shows a key or a secret."""

import contextlib
import re
from pathlib import Path

from elements.stamped import KEY, PACKET, state, write_frames
from passgate.dataplane.controlsocket import HandlerError
from support.workbench import running, wait_until

SOURCES = "".join(path.read_text() for path in (Path(__file__).parents[2] / "elements").glob("*.cc"))
SECRET, STAGED = "c47e19b05d2a86f3e90b71d4a65c38f2", "5b9d03e7f1a4c862d7305e9fb1c84a6d"

ON_THE_PATH = {
    "CaptureCheck": "",
    "LinkControl": "DIRECTION in",
    "PassportSourceCheck": "passport",
    "PassportRepair": "passport",
    "FpacStamp": "fpac",
    "PassportStamp": "passport",
    "FpacClassify": "fpac",
    "PassportStrip": "passport",
    "FpacStrip": "fpac",
    "PassportClassify": "passport",
}
NAMES = {
    "PassportState": "passport",
    "FpacState": "fpac",
    "ReplayFilter": "replay",
    "PassportVerify": "verify",
} | {kind: kind.lower() for kind in ON_THE_PATH}


def reservation(secret):
    return f"reserve 10.1.0.0/16 7 to=10.2.0.0/16 rate=1000000 secret0={secret} send=0\n"


def config():
    Path("reservations").write_text(reservation(SECRET))
    path = " -> ".join(f"{NAMES[kind]} :: {kind}({arguments})" for kind, arguments in ON_THE_PATH.items())
    return f"""{state(1, "SEQUENCE true")}
        fpac :: FpacState(RESERVATIONS reservations);
        replay :: ReplayFilter(passport, BLOCKS 1, SOURCES 1);
        source :: FromDump(in.pcap, ACTIVE false) -> {path}
            -> verify :: PassportVerify(passport, NEIGHBOR 2) -> Discard;
        linkcontrol[1] -> Discard;
        passportclassify[1] -> Discard;"""


def read_everything(control):
    """Upstream engines list their handlers, and add some of their own. Ours are named in the sources."""
    values = {}

    def read(name):
        with contextlib.suppress(HandlerError):
            values[name] = control.read(name)
        return values.get(name, "")

    for name in ("config", "flatconfig"):
        read(name)
    for element in NAMES.values():
        listed = re.findall(r"^(\S+)\s+r", read(f"{element}.handlers"), re.MULTILINE)
        for handler in {*listed, *re.findall(r'_handler\(\s*"(\w+)"', SOURCES)}:
            read(f"{element}.{handler}")
    return values


def test_every_element_is_covered():
    assert set(re.findall(r"^EXPORT_ELEMENT\((\w+)\)", SOURCES, re.MULTILINE)) == set(NAMES)


def test_no_handler_shows_a_secret(engine, capfd):
    write_frames("in.pcap", [PACKET])
    with running(engine, config()) as (_, control):
        control.write("source.active", "true")
        wait_until(lambda: int(control.read("verify.count")) == 1)
        control.write("passport.keys", f"peer 3 stamp0={STAGED}\n")
        control.write("fpac.reservations", reservation(STAGED))
        values = read_everything(control)

    # The keys were in use, and the search reached every element.
    assert "admitted=1" in values["fpac.status"]
    assert values["passportstamp.reasons"].split() == ["shim", "1"]
    assert {name.split(".")[0] for name in values} >= set(NAMES.values())
    values["the log"] = "".join(capfd.readouterr())
    for name, value in values.items():
        for secret in (KEY, SECRET, STAGED):
            assert secret[:8] not in value.lower(), name
            assert bytes.fromhex(secret).decode(errors="replace") not in value, name
