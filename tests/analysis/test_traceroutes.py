"""RIPE Atlas results in the forms that people have, and the paths that they give."""

import bz2
import gzip
import json
from collections import Counter
from ipaddress import ip_address
from itertools import pairwise

import numpy as np
import pytest

from passgate.analysis import atlas
from passgate.analysis.bottlenecks.deployment import Left, left_by, plan
from passgate.analysis.bottlenecks.exposure import exposure_of
from passgate.analysis.bottlenecks.links import densest
from passgate.analysis.bottlenecks.on_topology import paths_on, region
from passgate.analysis.bottlenecks.on_traceroutes import Survey
from passgate.analysis.power_law import power_law
from passgate.analysis.routing import Routing
from passgate.analysis.sweep import Sweeper
from passgate.errors import UserError
from support.traceroutes import TARGET, address, route_table, traceroute

RECORDS = [traceroute(probe, TARGET, "2.1", "3.1 3.2", "*", "4.1") for probe in (11, 12, 13)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def read(tmp_path, content):
    (path := tmp_path / "results").write_bytes(content if isinstance(content, bytes) else content.encode())
    reader = atlas.Reader()
    return [found.probe for found in reader.read(path)], reader


def survey(tmp_path, *records, target=(TARGET,)):
    (path := tmp_path / "results").write_text(json.dumps(records))
    return Survey([path], route_table(), target)


def short(name):
    """The inverse of `address`, for IPv4."""
    return name.removeprefix("198.18.")


def links_of(paths):
    found = densest(paths, 100).links
    return {(short(paths.names[link.tail]), short(paths.names[link.head])): link.routes for link in found}


FORMS = {
    "lines": LINES,
    "array": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "joined arrays": json.dumps(RECORDS[:1]) + json.dumps(RECORDS[1:]),
    "page": json.dumps({"count": 3, "results": RECORDS}),
    "windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "powershell": LINES.encode("utf-16"),
    "gzip": gzip.compress(json.dumps(RECORDS).encode()),
    "bzip2": bz2.compress(LINES.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_records(tmp_path, form):
    probes, reader = read(tmp_path, FORMS[form])
    assert (probes, reader.skipped) == ([11, 12, 13], {})


@pytest.mark.parametrize("size", range(1500, 1507))
def test_a_file_is_read_in_pieces(tmp_path, monkeypatch, size):
    monkeypatch.setattr(atlas, "LONGEST_RECORD", size)
    probes, reader = read(tmp_path, json.dumps(RECORDS * 20) + " " * 5000)
    assert (probes, reader.skipped) == ([11, 12, 13] * 20, {})


@pytest.mark.parametrize("form", ["lines", "array", "indented"])
def test_a_record_torn_anywhere_costs_no_other(tmp_path, form):
    text = FORMS[form]
    start = text.rindex("{", 0, text.index('"prb_id": 12'))
    end = text.rindex("}", 0, text.index('"prb_id": 13')) + 1
    for cut in range(start + 1, end, 3):
        probes, reader = read(tmp_path, text[:cut] + text[end:])
        assert (probes, reader.skipped) == ([11, 13], {"unreadable": 1}), text[start:cut]
        assert read(tmp_path, text[:cut])[0] == [11]


def test_a_cut_off_archive_gives_what_it_has(tmp_path):
    probes, reader = read(tmp_path, gzip.compress(json.dumps(RECORDS).encode(), 0)[:-100])
    assert (probes, reader.skipped, len(reader.truncated)) == ([11, 12], {"unreadable": 1}, 1)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"type": "ping"}, "not_traceroute"),
        ({"result": None}, "not_traceroute"),
        ({"result": "traceroute to 192.0.2.1, 30 hops max"}, "old_format"),
        ({"result": [{"error": "name resolution failed"}], "dst_addr": None}, "failed"),
        ({"result": [{"hop": 1, "error": "connect failed"}]}, "failed"),
        ({"result": []}, "failed"),
        ({"result": 7}, "unreadable"),
        ({"dst_addr": "10.0.0.1"}, "no_destination"),
        ({"dst_addr": ["x"]}, "no_destination"),
        ({"dst_addr": "203.0.113.1"}, "destination_unmapped"),
        ({"from": ""}, "source_unmapped"),
        ({"dst_addr": address("5.9")}, "elsewhere"),
        ({"from": address(f"{TARGET}.7")}, "within_target"),
        ({"result": [{"hop": 1, "result": [{"x": "*"}]}]}, "no_router"),
    ],
)
def test_an_odd_record_is_skipped_and_counted(tmp_path, change, reason):
    found = survey(tmp_path, RECORDS[0] | change, *RECORDS[1:])
    assert (found.facts()["skipped"], found.paths().routes) == ({reason: 1}, 2)


@pytest.mark.parametrize("number", [float, str])
def test_numbers_may_be_exported_otherwise(tmp_path, number):
    paths = survey(tmp_path, RECORDS[0], json.loads(json.dumps(RECORDS[1]), parse_int=number)).paths()
    assert (paths.routes, len(paths.inbound)) == (2, 4)


def test_each_odd_line_counts(tmp_path):
    probes, reader = read(tmp_path, "Fetching results\n<html>\nnull\n" + '{"a":' * 2000 + "\n" + LINES)
    assert (probes, reader.skipped) == ([11, 12, 13], {"unreadable": 4})


def test_only_timely_answers_of_public_routers_count():
    def reply(name, **more):
        return {"from": name if ":" in name or name.count(".") > 1 else address(name), **more}

    replies = {
        1: [reply("192.168.1.1"), reply("100.64.0.1"), reply("fe80::1"), reply("fd00::1")],
        2: [reply("2.1"), reply("2.1", dup=True), {"x": "*"}, reply("7.7", late=2)],
        4: [reply(f"::ffff:{address('3.1')}"), reply("router.example.net"), None, {"error": "sendto failed"}],
        5: [reply("3.9", err="N")],
        6: [reply("9.200")],
        7: [reply("8.8")],
        255: [reply("8.9")],
    }
    hops = [*({"hop": ttl, "result": each} for ttl, each in replies.items()), "x"]
    ignored = Counter()
    found = atlas.Traceroute(1, None, ip_address(address("9.200")).packed, hops).hops(ignored)
    assert [[short(str(ip_address(each))) for each in hop] for hop in found] == [[], ["2.1"], [], ["3.1"]]
    assert ignored == {"private": 4, "timeout": 1, "late": 1, "malformed": 3, "error": 2}


@pytest.mark.parametrize(
    ("runs", "links"),
    [
        (["2.1 3.1 4.1"] * 3, "2.1 3.1 4.1"),
        (["2.1 * 4.1 4.2"], "4.1 4.2"),
        (["2.1 * 4.1", "2.1 3.1 *", "* 3.1 4.1"], "2.1 3.1 4.1"),
        (["2.1 3.1 4.1 4.2", "2.1 3.2 4.1 4.2"], "4.1 4.2"),
        (["2.1 3.1,3.2 4.1 4.2"], "4.1 4.2"),
        (["2.1 3.1 4.1 4.2", "2.1 3.2 3.3 4.1 4.2"], "4.1 4.2"),
        (["2.1 3.1 3.1 4.1"], "2.1 3.1 4.1"),
        (["2.1 3.1 4.1 3.1 4.1"], "2.1 3.1 4.1"),
    ],
    ids=["repeated", "silent", "patchy", "changing", "balanced", "longer", "twice", "loop"],
)
def test_only_persistent_links_count_and_once_for_a_route(tmp_path, runs, links):
    records = [traceroute(11, TARGET, *(hop.replace(",", " ") for hop in run.split())) for run in runs]
    assert links_of(survey(tmp_path, *records).paths()) == dict.fromkeys(pairwise(links.split()), 1)


@pytest.mark.parametrize("family", [4, 6])
def test_a_worked_survey(tmp_path, family):
    """The bottleneck is inside AS 4. AS 250 is an exchange that the route file lacks."""
    found = survey(
        tmp_path,
        traceroute(11, TARGET, "11.1", "2.1 2.2", "4.1", "4.2", "4.3", family=family),
        traceroute(12, TARGET, "12.1", "250.1", "4.4", "4.2", "4.3", family=family),
        traceroute(TARGET, 11, f"{TARGET}.1", "4.9", "5.1", "6.1 6.2", "*", family=family),
        traceroute(TARGET, 13, "7.1", family=family),
        target=(),
    )
    paths = found.paths()
    exposure = exposure_of(paths, densest(paths, 1))
    able = [{paths.names[router] for router in np.flatnonzero(floods)} for floods in exposure.floods]
    assert (found.target, found.facts()["unpaired_outbound_flows"]) == ({TARGET}, 1)
    assert able == [
        {address(name, family) for name in names.split()}
        for names in ("2.1 2.2 4.1 250.1 4.4", "5.1 6.1 6.2")
    ]
    chosen = plan(exposure, 5)
    assert (chosen.ases, chosen.left[0], chosen.left[-1]) == (
        [4, 11],
        Left(5, 3, 8, 5, 3),
        Left(2, 0, 2, 2, 0),
    )
    dropping = exposure_of(paths, densest(paths, 1), transit_drops=True)
    assert [left_by(each, [6]).outbound_routers for each in (exposure, dropping)] == [3, 2]
    assert (chosen.unclosable, chosen.needed_outbound) == (2, 1)


def test_an_as_that_some_copies_avoid_closes_nothing(tmp_path):
    paths = survey(tmp_path, traceroute(11, TARGET, "2.1", "3.1 5.1", "4.1", "4.2")).paths()
    exposure = exposure_of(paths, densest(paths, 1))
    assert [left_by(exposure, ases).openings for ases in ([], [3], [4])] == [3, 3, 0]


def test_traceroutes_of_a_topology_give_its_answers(tmp_path):
    topology = power_law(60, 3)
    target = region(topology, 4)
    with Sweeper(1, 1) as sweep:
        routed, _ = paths_on(topology, Routing.VALLEY_FREE, target, 100, sweep)
    rows = [
        row[row > 0].tolist() for paths in (routed.inbound, routed.outbound) for row in routed.ases(paths)
    ]
    records = [traceroute(row[0], row[-1], *(f"{asn}.1" for asn in row)) for row in rows]
    traced = survey(tmp_path, *records, target=target).paths()
    expected, got = (plan(exposure_of(paths, densest(paths, 5), True), 4) for paths in (routed, traced))
    assert got == expected
    assert got.left[0].inbound_routers and got.left[0].outbound_routers


@pytest.mark.parametrize(
    ("records", "cause"), [([], "of 0 records, skipped none"), (RECORDS, "skipped 3 as elsewhere")]
)
def test_no_route_into_the_target_is_an_error_that_says_why(tmp_path, records, cause):
    with pytest.raises(UserError, match=cause):
        survey(tmp_path, *records, target=[77])
