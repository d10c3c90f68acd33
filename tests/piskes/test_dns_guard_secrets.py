"""PiskesState, DnsGuard and DnsSign as an operator meets them: handlers, arguments and commands."""

import json
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from elements.handlers import read_everything
from passgate.cli import router
from passgate.cli.main import app
from passgate.dataplane import bypass
from passgate.dataplane.controlsocket import HandlerError
from passgate.errors import UserError
from passgate.wire.piskes.hierarchy import DNS
from piskes import guarding as g
from support.engines import ENGINES, engine_or_skip
from support.waiting import wait_until
from support.workbench import running, write_config

STAGED = "5b9d03e7f1a4c862d7305e9fb1c84a6d"


@pytest.fixture(params=ENGINES)
def engine(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return engine_or_skip(request.param)


def graph(frames, arguments="RATE 1000"):
    g.write_frames("in.pcap", frames)
    return f"""source :: FromDump(in.pcap, ACTIVE false) -> guard :: DnsGuard(piskes, {arguments}) -> Discard;
        guard[1] -> Discard;
        Idle -> sign :: DnsSign(guard) -> Discard;"""


def reasons_after(control, count):
    control.write("source.active", "true")
    wait_until(lambda: int(control.read("guard.count")) == count)
    return control.read("guard.reasons").split()


def command(*words):
    return CliRunner().invoke(app, ["piskes", "guard", *words])


def test_no_handler_shows_a_secret(engine, capfd):
    with running(engine, g.state() + graph([g.inward(g.signed())])) as (_, control):
        assert reasons_after(control, 1) == ["dns_verified", "1"]
        control.write("piskes.keys", f"secret 1 0 1 {STAGED}\n")
        values = read_everything(control, ["piskes", "guard", "sign"])
    assert values["piskes.epochs"].splitlines() == [f"{DNS} {it.begin} {it.end}" for it in g.EPOCHS]
    values["the log"] = "".join(capfd.readouterr())
    secrets = [line.split()[-1] for line in g.key_lines().splitlines()] + [STAGED, g.key_of().hex()]
    for name, value in values.items():
        for secret in secrets:
            assert secret[:8] not in value.lower(), name
            assert bytes.fromhex(secret).decode(errors="replace") not in value, name


def test_tables_change_only_by_a_commit_without_errors(engine):
    text = f"require(passgate); piskes :: PiskesState({g.OUR_AS}, CLOCK packets);" + graph(
        [g.inward(g.signed())]
    )
    with running(engine, text) as (_, control):

        def counts():
            return [int(control.read(f"piskes.{name}")) for name in ("key_count", "route_count", "commits")]

        control.write("piskes.keys", g.key_lines())
        with pytest.raises(HandlerError, match="line 2"):
            control.write("piskes.routes", "route 10.1.0.0/16 1\nroute 10.2.0.1/16 1\n")
        control.write("piskes.commit")
        control.write("piskes.keys", g.key_lines())
        control.write("piskes.routes", g.route_lines())
        assert counts() == [0, 0, 1]
        control.write("piskes.commit")
        assert counts() == [2, len(g.ROUTES) - 1, 2]
        assert reasons_after(control, 1) == ["dns_verified", "1"]


def test_the_origins_can_be_a_routers(engine):
    g.state()
    text = f"""require(passgate);
        piskes :: PiskesState(ROUTER passport, KEYS keys, CLOCK packets);
        passport :: PassportState({g.OUR_AS});"""
    with running(engine, text + graph([g.inward(g.signed())])) as (_, control):
        with pytest.raises(HandlerError, match="come from the ROUTER"):
            control.write("piskes.routes", g.route_lines())
        control.write("passport.routes", g.route_lines())
        control.write("passport.commit")
        assert reasons_after(control, 1) == ["dns_verified", "1"]


def test_the_system_clock_gives_the_start(engine):
    """The window is so wide that only the start can refuse this query."""
    now = int(time.time())
    epoch = g.Epoch(now - 10**6, now + 10**6)
    Path("keys").write_text(
        f"key {g.OUR_AS} {g.CLIENT_AS} {DNS} {epoch.begin - 2 * 10**6} {epoch.begin} {STAGED}\n"
        f"key {g.OUR_AS} {g.CLIENT_AS} {DNS} {epoch.begin} {epoch.end} {STAGED}\n"
    )
    query = g.sign_query(g.question(), bytes(16), g.CLIENT_AS, now * 1000 - 1)
    text = f"require(passgate); piskes :: PiskesState({g.OUR_AS}, KEYS keys);"
    text += graph([g.inward(query)], "VERIFY false, ORIGINS false, WINDOW 600s, RATE 10")
    with running(engine, text) as (_, control):
        assert reasons_after(control, 1) == ["dns_before_start", "1"]


@pytest.mark.parametrize(
    ("state", "guard", "message"),
    [
        ("CLOCK packets", "", "AS or ROUTER is required"),
        ("1, KEYS missing", "", "missing: No such file"),
        ("1", "WINDOW 3600s, RATE 1000000", "more than 2 GiB"),
        ("1", "WINDOW 10us", "at least 1ms"),
        ("1", "EXEMPT 10.0.0.1/8", "bits set past its length"),
    ],
)
def test_a_wrong_argument_is_named(engine, state, guard, message):
    with pytest.raises(UserError, match=message):
        engine.check(write_config(f"require(passgate); piskes :: PiskesState({state});" + graph([], guard)))


def test_status_gives_the_counters_and_the_problems(engine):
    frames = [g.inward(g.signed(g.question(number=n))) for n in range(6)] + [g.inward(g.question())]
    with running(engine, g.state() + graph(frames, "RATE 1000, PENDING 4")) as (_, control):
        reasons_after(control, 7)
        found = json.loads(command("status", "--socket", "control", "--json").stdout)
        assert "told to use TCP" in command("status", "--socket", "control").stdout
        control.write("guard.reset")
        assert [control.read(f"guard.{name}").strip() for name in ("replies", "evicted")] == ["0", "0"]
    assert (found["queries"], found["replies"]) == ({"dns_sent_to_tcp": 1, "dns_verified": 6}, 1)
    assert found["problems"][-1] == "2 queries were forgotten unanswered: if the server is up, raise PENDING"
    assert "no guard answers" in str(command("status", "--socket", "control").exception)


def test_run_quotes_its_words_and_refuses_an_unknown_setting(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(router, "router", lambda *arguments: calls.append(arguments))
    words = ["run", "--as", "7", "--wire", "a,b", "--linux", "c", "--socket", str(tmp_path / "new/s")]
    assert "there is no interface a,b" in str(command(*words).exception)
    monkeypatch.setattr(bypass, "require_no_bypass", lambda wire: None)
    assert command(*words, "MTU=1280", "EXEMPT=10.0.0.0/8 ::1").exit_code == 0
    assert {"AS=7", 'WIRE="a,b"', "MTU=1280", 'EXEMPT="10.0.0.0/8 ::1"'} < set(calls[0][1])
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700
    assert "'REPLAY=false' is not NAME=VALUE with one of: COVER" in str(
        command(*words, "REPLAY=false").exception
    )


def test_run_refuses_a_socket_that_others_can_reach(tmp_path):
    tmp_path.chmod(0o755)
    result = command("run", "--as", "7", "--wire", "a", "--linux", "b", "--socket", str(tmp_path / "s"))
    assert "has mode 755" in str(result.exception)
