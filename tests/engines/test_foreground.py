"""What stop signals do to an engine that is slow to end."""

import signal
from types import SimpleNamespace

import pytest

from passgate.dataplane import foreground


@pytest.mark.parametrize(("gap", "expected"), [(0.001, ["terminate"]), (5, ["terminate", "kill"])])
def test_only_a_later_signal_kills(monkeypatch, gap, expected):
    calls, clock = [], SimpleNamespace(now=0)
    engine = SimpleNamespace(terminate=lambda: calls.append("terminate"), kill=lambda: calls.append("kill"))
    monkeypatch.setattr(foreground, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with foreground._forwarding_signals(engine):
        signal.raise_signal(signal.SIGTERM)
        clock.now += gap
        signal.raise_signal(signal.SIGTERM)
    assert calls == expected
