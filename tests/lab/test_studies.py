"""Experiments that need no lab, by the example of `passgate run bottlenecks`."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from passgate.analysis.bottlenecks import on_topology
from passgate.cli.main import app
from passgate.errors import UserError
from passgate.lab import machine, results
from passgate.lab.experiments.bottlenecks import EXPERIMENT
from support.traceroutes import TARGET, route_list, traceroute

TREE = "".join(f"{asn // 3}|{asn}|-1\n" for asn in range(3, 200)) + "1|2|0\n"


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(machine, "require_lab_support", lambda: pytest.fail("a study asked for a lab"))
    Path("tree.txt").write_text(TREE)
    Path("apart.txt").write_text("1|2|-1\n3|4|-1\n")
    Path("routes.txt").write_text(route_list())


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(results, "png", lambda _: b"")


def run(arguments, experiment="bottlenecks"):
    return CliRunner().invoke(
        app, ["run", experiment, "--out", "out", *arguments.split()], catch_exceptions=False
    )


def document():
    return json.loads(Path("out/results.json").read_text())


def failing(kind="claims"):
    return [each["name"] for each in document()[kind] if not each["holds"]]


def test_the_quick_run_holds_its_claims():
    done = run("--quick --workers 1")
    manifest, measured = document()["manifest"], document()["measurements"]
    assert (done.exit_code, len(document()["claims"])) == (0, 4)
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "figure.png",
        "results.csv",
        "results.json",
    ]
    assert Path("out/figure.png").read_bytes().startswith(b"\x89PNG")
    assert (manifest["engine"], manifest["parameters"]["ases"]) == (None, 1000)
    assert measured["routes"] == measured["vantages"] * len(measured["target"])
    assert f"+ AS{measured['deployments'][0]['as']}" in done.stdout


def test_deployments_in_transit_close_outbound_openings_only_if_they_drop(undrawn):
    closed = []
    for drops in "false", "true":
        Path("s.toml").write_text(f"version = 1\nases = 200\ndeployments = 1\ntransit_drops = {drops}")
        done, measured = run("--scenario s.toml --workers 1"), document()["measurements"]
        assert f"at least {measured['needed_outbound']}" in done.stdout
        before, after = measured["exposure"], measured["deployments"][0]
        closed.append(before["outbound_openings"] - after["outbound_openings"])
    assert closed[0] < closed[1]


def test_traceroutes_from_two_files(undrawn):
    for name, probes in ("a.json", [11, 12]), ("b.json", [13]):
        Path(name).write_text(
            json.dumps([traceroute(n, TARGET, f"2.{n}", "4.1", "4.2") for n in probes] + [1])
        )
    done = run(f"--traceroutes a.json --traceroutes b.json --routes routes.txt --target AS{TARGET} --json")
    first = next(csv.DictReader(Path("out/results.csv").read_text().splitlines()))
    assert json.loads(done.stdout) == document()
    assert "of 5 records, skipped 2 as unreadable" in done.stderr
    assert list(first.values())[:7] == ["1", "198.18.4.1", "198.18.4.2", "4", "4", "3", "1.0"]
    assert (first["inbound_routers"], document()["measurements"]["deployments"][0]["as"]) == ("3", 4)


@pytest.mark.parametrize(
    ("hops", "status", "names"),
    [
        (lambda n: [f"2.{n}", "3.1", "4.1", "4.2"], 0, []),
        (lambda n: [f"2.{n}", "*", f"4.{n}", f"5.{n}"], 1, ["share of the routes on the 2 busiest"]),
        (lambda n: ["4.1", "4.2"], 1, ["routers that could flood"]),
        (lambda n: [f"4.{n}", "4.1", "4.2"], 1, ["share of the openings", "share of the inbound"]),
        (lambda n: ["2.1", "250.1", "250.2"], 3, ["share of the routers that the route file maps"]),
        (lambda n: ["2.1", "3.1" if n == 11 else "*", "4.1"], 3, ["share of the routes that show"]),
    ],
)
def test_each_claim_and_check_can_fail(undrawn, hops, status, names):
    Path("a.json").write_text(json.dumps([traceroute(n, TARGET, *hops(n)) for n in range(11, 16)]))
    Path("s.toml").write_text('version = 1\nlinks = 2\ntraceroutes = ["a.json"]\nroutes = "routes.txt"')
    assert run("--scenario s.toml").exit_code == status
    found = failing("checks" if status == 3 else "claims")
    assert [name[: len(start)] for name, start in zip(found, names, strict=True)] == names


def test_a_run_resumes_only_with_the_same_parameters_and_content(undrawn, monkeypatch):
    paths_to, budget = on_topology._paths_to, iter(range(3, -100, -1))

    def interrupted(*arguments):
        if next(budget) == 0:
            raise KeyboardInterrupt
        return paths_to(*arguments)

    monkeypatch.setattr(on_topology, "_paths_to", interrupted)
    assert "The same command resumes, with 3 tasks done" in run("--topology tree.txt --workers 1").stderr
    assert [path.name for path in Path("out").iterdir()] == ["sweep.checkpoint"]

    shutil.copy("tree.txt", "moved.txt")
    Path("tree.txt").write_text(TREE.replace("1|2|0", "1|2|-1"))
    for arguments, key in (
        ("tree.txt", "topology"),
        ("moved.txt --seed 2", "seed"),
        ("moved.txt --target 7", "target"),
    ):
        with pytest.raises(UserError, match=f"differs in {key}: add --restart"):
            run(f"--topology {arguments}")
    run("--topology moved.txt --workers 1")
    resumed = document()
    run("--topology moved.txt --workers 1")
    assert (resumed["manifest"]["sweep"]["resumed"], document()["manifest"]["sweep"]["resumed"]) == (3, 0)
    assert resumed["measurements"] == document()["measurements"]

    Path("out/sweep.checkpoint").write_text("other")
    run("--topology moved.txt --workers 1 --restart")
    assert not Path("out/sweep.checkpoint").exists()


def test_a_sweep_that_fails_keeps_its_checkpoint(monkeypatch):
    paths_to = on_topology._paths_to

    def failing_later(shared, destinations, random):
        if len(shared[2]) == 1:
            raise UserError("lost the scheduler")
        return paths_to(shared, destinations, random)

    monkeypatch.setattr(on_topology, "_paths_to", failing_later)
    with pytest.raises(UserError, match="lost"):
        run("--topology tree.txt --target 7 --workers 1")
    assert Path("out/sweep.checkpoint").exists()


def test_flags_replace_quick_keys_which_replace_the_rest():
    Path("far").mkdir()
    (path := Path("far/s.toml")).write_text('version = 1\ntopology = "t"\nases = 50\n[quick]\nases = 40')
    assert EXPERIMENT.load_scenario(path).topology == Path("far/t").absolute()
    assert EXPERIMENT.load_scenario(path, topology=Path("t")).topology == Path("t")
    assert [EXPERIMENT.load_scenario(path, quick).ases for quick in (False, True)] == [50, 40]
    flagged = EXPERIMENT.load_scenario(path, True, topology=Path("generator"), ases=30)
    assert (flagged.topology, flagged.ases) == (None, 30)
    path.write_text("version = 1\n[quick]\nasses = 40")
    with pytest.raises(UserError, match=r"s\.toml: quick\.asses: unknown key"):
        EXPERIMENT.load_scenario(path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--engine builtin", "--engine does not apply to bottlenecks"),
        ("--workers 2 --scheduler x", "--scheduler does not apply"),
        ("--workers 0", "--workers must be from 1"),
        ("--seed -1", "--seed must not be negative"),
        ("--ases 3", "--ases: input should be greater"),
        ("--routing hot-potato", "--routing: input should be 'valley-free' or 'shortest-path'"),
        ("--target 1,x", "--target: 'x' is no AS number"),
        ("--target 70000 --quick", "the topology has no AS 70000"),
        ("--topology tree.txt --ases 50", "--ases sizes the generator"),
        ("--topology apart.txt --target 1,2", "no valley-free route leads into the target"),
        ("--topology absent", "cannot read absent: No such file"),
        ("--topology .", "must be a regular file"),
        ("--topology routes.txt", "has no line like"),
        ("--traceroutes tree.txt", "need --routes"),
        ("--routes routes.txt", "only with --traceroutes"),
        ("--traceroutes a --routes b --topology c", "not both"),
        ("--traceroutes a --routes b --routing valley-free", "--routing does not apply to traceroutes"),
        ("--traceroutes tree.txt --routes routes.txt", "no RIPE Atlas traceroute in tree.txt"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(arguments, cause):
    with pytest.raises(UserError, match=cause):
        run(arguments)
    assert not list(Path().glob("out/*"))


@pytest.mark.parametrize("flag", ["--ases 50", "--workers 2", "--scheduler x", "--restart", "--target 1"])
def test_a_lab_experiment_refuses_the_flags_of_studies(flag):
    with pytest.raises(UserError, match=f"{flag.split()[0]} does not apply to deterlab"):
        run(flag, "deterlab")
