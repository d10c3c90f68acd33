"""No handler that can be read, of any element, shows a key or a secret."""

import re
from pathlib import Path

from elements.handlers import SOURCES, read_everything
from elements.stamped import KEY, PACKET, state, write_frames
from support.waiting import wait_until
from support.workbench import running

SECRET, STAGED = "c47e19b05d2a86f3e90b71d4a65c38f2", "5b9d03e7f1a4c862d7305e9fb1c84a6d"

SEED = "7391840265518273"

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
    "PacketSink": "sink",
} | {kind: kind.lower() for kind in ON_THE_PATH}


def reservation(secret):
    return f"reserve 10.1.0.0/16 7 to=10.2.0.0/16 rate=1000000 secret0={secret} send=0\n"


def config():
    Path("reservations").write_text(reservation(SECRET))
    path = " -> ".join(f"{NAMES[kind]} :: {kind}({arguments})" for kind, arguments in ON_THE_PATH.items())
    return f"""{state(1, "SEQUENCE true")}
        fpac :: FpacState(RESERVATIONS reservations);
        replay :: ReplayFilter(passport, BLOCKS 1, SOURCES 1, SEED {SEED});
        source :: FromDump(in.pcap, ACTIVE false) -> {path}
            -> verify :: PassportVerify(passport, NEIGHBOR 2) -> sink :: PacketSink;
        linkcontrol[1] -> Discard;
        passportclassify[1] -> Discard;"""


def test_every_element_is_covered():
    """Each system has a test like the one below, in a file whose name ends as this one's."""
    tests = "".join(path.read_text() for path in Path(__file__).parents[1].rglob("test_*secrets.py"))
    exported = set(re.findall(r"^EXPORT_ELEMENT\((\w+)\)", SOURCES, re.MULTILINE))
    assert set(NAMES) <= exported <= set(re.findall(r"\w+", tests))


def test_no_handler_shows_a_secret(engine, capfd):
    write_frames("in.pcap", [PACKET])
    with running(engine, config()) as (_, control):
        control.write("source.active", "true")
        wait_until(lambda: int(control.read("verify.count")) == 1)
        control.write("passport.keys", f"peer 3 stamp0={STAGED}\n")
        control.write("fpac.reservations", reservation(STAGED))
        values = read_everything(control, NAMES.values())

    # The keys were in use, and the search reached every element.
    assert "admitted=1" in values["fpac.status"]
    assert values["passportstamp.reasons"].split() == ["shim", "1"]
    assert {name.split(".")[0] for name in values} >= set(NAMES.values())
    values["the log"] = "".join(capfd.readouterr())
    assert values["replay.config"].strip() == "passport, BLOCKS 1, SOURCES 1, SEED hidden"
    for name, value in values.items():
        assert SEED not in value or name in ("config", "flatconfig"), name  # Click's copies of the config
        for secret in (KEY, SECRET, STAGED):
            assert secret[:8] not in value.lower(), name
            assert bytes.fromhex(secret).decode(errors="replace") not in value, name
