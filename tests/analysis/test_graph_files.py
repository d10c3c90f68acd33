"""The graph of an as-rel file or of an MRT dump."""

import gzip

import pytest

from passgate.analysis.as_paths import infer_relationships
from passgate.analysis.graph_files import read_graph
from passgate.analysis.power_law import power_law
from passgate.analysis.routing import Routing, tree_to
from passgate.errors import UserError
from routefiles import forms

# 1 and 2 are peers. 1 serves 3, 4 and 5; 2 serves 6 and 7; 3 serves 8.
PATHS = [(8, 3, 1, 2, 6), (4, 1, 2, 7), (4, 1, 5), (6, 2, 7), (6, 2, 1, 3, 8)]
TRANSIT = [(1, 3), (1, 4), (1, 5), (2, 6), (2, 7), (3, 8)]


def dump(*paths):
    return forms.peer_index() + forms.rib("10.0.0.0/8", [forms.attributes(path) for path in paths])


def read(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    return read_graph(tmp_path / "file")


def test_both_kinds_of_file_give_the_graph(tmp_path):
    as_rel = "".join(f"{provider}|{customer}|-1\n" for provider, customer in TRANSIT) + "1|2|0\n"
    for kind, content in ("as-rel", as_rel.encode()), ("mrt", gzip.compress(dump(*PATHS))):
        found = read(tmp_path, content)
        assert (list(found.graph.transit_links()), list(found.graph.peer_links())) == (TRANSIT, [(1, 2)])
        assert found.facts() == {
            **{"format": kind, "ases": 8, "provider_links": 6, "peer_links": 1},
            **{"skipped": {}, "truncated": False},
        }


def test_odd_paths_add_no_false_link(tmp_path):
    odd = [(4, 4, 1, 1, 5), (4, 1, forms.SET), (4, 1, 23456, 7), (4, 6, 8, 6), (4,)]
    found = read(tmp_path, dump(*PATHS, *odd) + dump((4, 7))[:-3])
    assert (list(found.graph.transit_links()), list(found.graph.peer_links())) == (TRANSIT, [(1, 2)])
    truncated, skipped = found.warnings()
    assert "is truncated" in truncated
    assert skipped.endswith("skipped 1 as loop")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(dump((4,)), "no AS path of two"), (forms.record(16, 4, b""), "not updates"), (b"[as]", "no line like")],
)
def test_a_file_without_links_is_refused(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, content)


def test_most_relationships_of_a_known_topology_are_found_again():
    topology = power_law(500, 1)
    trees = [tree_to(topology, origin, Routing.VALLEY_FREE) for origin in range(500)]
    paths = {tuple(topology.asns[tree.path(peer)].tolist()) for tree in trees for peer in range(0, 90, 3)}
    truth, inferred = topology.graph(), infer_relationships([path for path in paths if len(path) > 1])
    transit, peering = set(inferred.transit_links()), set(inferred.peer_links())
    assert all(truth.linked(*link) for link in transit | peering)
    assert len(transit & set(truth.transit_links())) > 0.9 * len(transit)
    assert len(peering & set(truth.peer_links())) > 0.8 * len(peering) > 0
