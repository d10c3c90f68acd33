"""Graphs and traceroutes that are too large, too deep or endless."""

import gzip
import io
import json
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from passgate.analysis import as_graph, as_paths, atlas, routing
from passgate.analysis.as_arrays import AsArrays
from passgate.analysis.graph_files import read_graph
from passgate.errors import UserError
from routefiles import forms
from support.memory import run_capped


def chain(kind, length):
    if kind == "mrt":
        paths = [forms.attributes((asn, asn + 1)) for asn in range(1, length)]
        return forms.peer_index() + forms.rib("10.0.0.0/8", paths)
    return "".join(f"{asn}|{asn + 1}|-1\n" for asn in range(1, length)).encode()


@pytest.mark.parametrize(
    ("kind", "module", "limit", "value"),
    [
        *((kind, as_graph, *it) for kind in ("as-rel", "mrt") for it in [("MAX_ASES", 6), ("MAX_LINKS", 5)]),
        ("mrt", as_paths, "MAX_HOPS", 10),
    ],
)
def test_a_graph_at_a_limit_is_read_and_a_larger_one_refused(
    tmp_path, monkeypatch, kind, module, limit, value
):
    monkeypatch.setattr(module, limit, value)
    (path := tmp_path / "graph").write_bytes(chain(kind, 6) * 3)  # what is repeated takes no room
    assert len(read_graph(path).graph.ases) == 6
    path.write_bytes(chain(kind, 7))
    with pytest.raises(UserError, match=f"graph has more than the limit of .*{value}"):
        read_graph(path)


@pytest.mark.parametrize("rule", routing.Routing)
def test_a_route_has_a_longest_length(rule):
    size = routing.MAX_HOPS + 2
    line = AsArrays(np.arange(size), np.arange(size - 1)[:, None] + [0, 1], np.empty((0, 2), np.int64))
    assert routing.tree_to(line, 1, rule).hops.max() == routing.MAX_HOPS
    for end in (0, size - 1):
        with pytest.raises(UserError, match="limit of 64 hops"):
            routing.tree_to(line, end, rule)


@pytest.mark.parametrize("source", ["/dev/zero", "bomb.gz"])
def test_a_line_without_an_end_is_refused_under_a_memory_cap(tmp_path, source):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"1" * (1 << 20)) * 1000)
    words = [sys.executable, "-c", "from passgate.cli.main import main; main()", "topology", "import", source]
    done = run_capped([*words, "--out", "net.toml"], 300, cwd=tmp_path)
    assert done.returncode == 2
    assert "line 1 is longer than the limit" in done.stderr


def test_long_false_addresses_are_not_remembered():
    ignored = Counter()
    tracemalloc.start()
    try:
        for number in range(100):
            hops = [{"hop": 1, "result": [{"from": f"{number}".ljust(100_000, "x")}]}]
            atlas.Traceroute(1, None, bytes(4), hops).hops(ignored)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert ignored == {"malformed": 100}
    assert kept < 1_000_000


def test_an_odd_line_costs_no_search_through_the_lines_before_it(monkeypatch):
    searched, make = [], json.JSONDecodeError.__init__

    def watch(error, *arguments):
        make(error, *arguments)
        searched.append(error.lineno - 1)

    monkeypatch.setattr(json.JSONDecodeError, "__init__", watch)
    assert list(atlas._records(io.StringIO("odd\n" * 50))) == [None] * 50
    assert searched == [0] * 50
