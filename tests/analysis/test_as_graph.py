"""AS relationship files, and the parts of them that fit a lab."""

import bz2
import gzip
import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passgate.analysis import as_parts
from passgate.analysis.as_graph import AsGraph
from passgate.analysis.as_rel import read_as_rel
from passgate.errors import UserError

TEXT = "# source:topology|BGP|20240101\n1|2|0\n1|3|-1\n2|65546|-1\n"


def read(tmp_path, content):
    (tmp_path / "rel").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_as_rel(tmp_path / "rel")


def links(graph):
    return list(graph.transit_links()), list(graph.peer_links())


FORMS = {
    "serial 1": TEXT,
    "serial 2": "1|2|0|mlp\n1|3|-1|bgp\n2|65546|-1|bgp",
    "gzip": gzip.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "Windows": ("\ufeff" + TEXT.partition("\n")[2] + "\n").replace("\n", "\r\n"),
    "spreadsheet": '"1","2","0"\n1;3;-1;\n,,\n2\t65546\t-1\n',
    "typed": "  AS1 | as2 | 0  # a comment\n1 3 -1\n2|65546|-1#\n",
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_graph(tmp_path, content):
    found = read(tmp_path, content)
    assert links(found.graph) == ([(1, 3), (2, 65546)], [(1, 2)])
    assert not found.skipped


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("provider|customer|relationship", "unreadable"),
        ("4|5", "unreadable"),
        ("4|5|-1x", "unreadable"),
        ("4|5|0.5", "unreadable"),
        ("1,234|5,678|-1", "unreadable"),
        ("0|5|-1", "bad_as_number"),
        ("4|23456|-1", "bad_as_number"),
        ("4|4294967296|0", "bad_as_number"),
        ("4|64.500|0", "unreadable"),
        ("4|5|2", "unknown_relationship"),
        ("4|5|1", "unknown_relationship"),
        ("4|4|0", "self_link"),
        ("2|1|0", "duplicate"),
        ("1|3|-1", "duplicate"),
        ("3|1|-1", "conflict"),
        ("1|3|0", "conflict"),
    ],
)
def test_an_odd_line_is_skipped_and_counted(tmp_path, line, reason):
    found = read(tmp_path, TEXT + line)
    assert (found.skipped, found.first_skipped) == ({reason: 1}, 5)
    assert found.graph.ases == {1, 2, 3, 65546}
    assert links(found.graph) == ([(1, 3), (2, 65546)], [(1, 2)])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no line like"),
        (bytes(range(256)), "has no line like"),
        ("1 2 1\n2 1 -1\n1 3 1\n3 1 -1\n", "not of serial 1 or 2"),
    ],
)
def test_another_kind_of_file_is_refused(tmp_path, content, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, content)


@st.composite
def graphs(draw):
    """Circles of providers included."""
    graph = AsGraph(set(range(1, 8)))
    for one, other in itertools.combinations(sorted(graph.ases), 2):
        match draw(st.sampled_from(["none"] * 5 + ["down", "down", "up", "peer"])):
            case "down":
                graph.add_transit(one, other)
            case "up":
                graph.add_transit(other, one)
            case "peer":
                graph.add_peering(one, other)
    return graph


def joined_pairs(graph, within):
    """By trying every path, with no help from the code under test."""
    transit, peering = links(graph)
    steps = dict.fromkeys(transit, "d") | {(down, up): "u" for up, down in transit}
    steps |= {pair: "p" for link in peering for pair in (link, link[::-1])}
    paths = [((asn,), "") for asn in within]
    for path, shape in paths:
        onward = [(to, steps[path[-1], to]) for to in within - set(path) if (path[-1], to) in steps]
        paths += [((*path, to), shape + step) for to, step in onward if re.fullmatch("u*p?d*", shape + step)]
    return {(path[0], path[-1]) for path, _ in paths}


@settings(deadline=None, derandomize=True)
@given(graphs(), st.integers(1, 7), st.integers(0, 3))
def test_all_ases_of_a_neighbourhood_reach_one_another(graph, size, seed):
    chosen = as_parts.around(graph, 4, size, seed)
    assert 4 in chosen and len(chosen) <= size
    assert joined_pairs(graph, chosen) == set(itertools.product(chosen, repeat=2))
    assert len(chosen) > 1 or size == 1 or not any(graph.linked(4, other) for other in graph.ases)
    assert graph.unreachable_pairs() == (7 * 7 - len(joined_pairs(graph, graph.ases))) // 2


@settings(deadline=None, derandomize=True)
@given(graphs(), st.sets(st.integers(1, 7), min_size=2, max_size=3))
def test_listed_ases_are_joined_wherever_the_file_joins_them(graph, listed):
    possible = joined_pairs(graph, graph.ases)
    if not possible >= set(itertools.product(listed, repeat=2)):
        with pytest.raises(UserError, match="no valley-free path joins"):
            as_parts.connecting(graph, listed)
        return
    chosen = as_parts.connecting(graph, listed)
    assert chosen >= listed
    assert joined_pairs(graph, chosen) == possible & set(itertools.product(chosen, repeat=2))


def test_the_fewest_carriers_are_added(tmp_path):
    graph = read(tmp_path, "1|2|-1\n1|3|-1\n2|8|-1\n3|9|-1\n4|8|-1\n5|9|-1\n4|5|0\n6|8|-1\n6|9|-1\n").graph
    assert as_parts.connecting(graph, {8, 9}) == {6, 8, 9}
    assert as_parts.connecting(graph, {2, 3, 8, 9}) == {1, 2, 3, 8, 9}


def test_a_neighbourhood_takes_each_kind_of_neighbour_before_any_stranger(tmp_path):
    crowd = "".join(f"{provider}|{provider * 100 + n}|-1\n" for provider in (1, 2) for n in range(50))
    graph = read(tmp_path, "1|2|-1\n1|3|-1\n2|3|0\n" + crowd).graph
    chosen = as_parts.around(graph, 2, 10, seed=0)
    assert {asn for asn in chosen if asn < 200} == {1, 2, 3}
    assert len(chosen) == 10
    assert chosen == as_parts.around(graph, 2, 10, seed=0) != as_parts.around(graph, 2, 10, seed=1)
