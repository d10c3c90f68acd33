"""What stop signals do to an engine that is slow to start or to end."""

import signal
from types import SimpleNamespace

import pytest

from passgate.dataplane import stop_signals


@pytest.fixture
def engine():
    calls = []
    return SimpleNamespace(
        calls=calls, terminate=lambda: calls.append("terminate"), kill=lambda: calls.append("kill")
    )


@pytest.mark.parametrize(("gap", "expected"), [(0.001, ["terminate"]), (5, ["terminate", "kill"])])
def test_only_a_later_signal_kills(monkeypatch, engine, gap, expected):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(stop_signals, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with stop_signals.forwarding_signals() as stopper:
        stopper.forward_to(engine)
        assert engine.calls == []
        signal.raise_signal(signal.SIGTERM)
        clock.now += gap
        signal.raise_signal(signal.SIGTERM)
    assert engine.calls == expected


def test_a_signal_before_the_engine_has_started_stops_it_then(engine):
    with stop_signals.forwarding_signals() as stopper:
        signal.raise_signal(signal.SIGTERM)
        stopper.forward_to(engine)
    assert engine.calls == ["terminate"]
