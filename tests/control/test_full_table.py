"""The benchmark's load, small: real BIRD, ExaBGP and the builtin engine, on loopback."""

from dataclasses import replace

import pytest

from passgate.bench import controller
from passgate.bench.full_table import make_table, send_table
from passgate.errors import UserError


def test_a_table_of_many_bulks_reaches_the_engine_whole():
    table = make_table(0.005)
    assert controller.load(table).updates >= len(table) > 1000


def test_the_benchmark_notices_wrong_paths(monkeypatch):
    def send_detours(session, table):
        send_table(session, [replace(it, path=(it.path[0], 7, *it.path[1:])) for it in table])

    monkeypatch.setattr(controller, "send_table", send_detours)
    with pytest.raises(UserError, match="the path of"):
        controller.load(make_table(0.0005))
