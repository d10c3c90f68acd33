"""Whatever a topology, a scenario or a flag says is refused in one line, or stays text."""

import csv
import json
import os
import sys
import tomllib
from pathlib import Path

import pytest
from matplotlib.text import Text
from pydantic import ValidationError

from passgate.cli.main import main
from passgate.errors import UserError
from passgate.lab import results, rundir
from passgate.lab.experiment import Experiment
from passgate.lab.experiments import experiment_names, find_experiment
from passgate.lab.topology import Topology, shipped_topologies
from support.traceroutes import TARGET, route_list, traceroute

ODD = [" x", '"', "'", "\n", "\0", "$(id)", "`id`", ";", "/..", ",", "}", "[b]", "<", "\\", "#", "%s", "é"]
LEADING = ["-", "=", "+", "@", "../"]
NAME = "-=$(id) $\\frac{$ [red] :smile: 'a\"\n\x1b[2J\udcff"
SHOWN = "-=$(id) $\\frac{$ [red] :smile: 'a\"\\n\\x1b[2J\\udcff"


def spoilt(node, change):
    """The document with each of its strings changed in turn, and then each of its keys."""
    if isinstance(node, str):
        yield change(node)
    elif isinstance(node, list):
        for index, item in enumerate(node):
            yield from ([*node[:index], it, *node[index + 1 :]] for it in spoilt(item, change))
    elif isinstance(node, dict):
        for key, value in node.items():
            yield from (node | {key: it} for it in spoilt(value, change))
            yield {change(other) if other == key else other: it for other, it in node.items()}


def changes():
    yield from (lambda text, odd=odd: text + odd for odd in ODD)
    yield from (lambda text, odd=odd: odd + text for odd in LEADING)


def survivors(model, document):
    """The accepted documents that differ from the original once they are read. A rate is read as a number."""
    original, tried = model.model_validate(document), 0
    for change in changes():
        for other in spoilt(document, change):
            tried += 1
            try:
                if model.model_validate(other) != original:
                    yield other
            except ValidationError:
                continue
    assert tried


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `passgate` in this process, and returns its status and its messages."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["passgate", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, capsys.readouterr().err

    return run


@pytest.mark.parametrize("name", ["exchange", "dns", "fpac", "hosts"])
def test_no_string_of_a_topology_takes_a_character_that_means_something(name):
    document = tomllib.loads(shipped_topologies()[name].read_text())
    assert list(survivors(Topology, document)) == []


@pytest.mark.parametrize("name", experiment_names())
def test_no_string_of_a_lab_scenario_does(name):
    experiment = find_experiment(name)
    document = tomllib.loads(experiment.default_scenario.read_text())
    if not isinstance(experiment, Experiment):  # a study checks these when it runs
        del document["topology"], document["quick"]
    assert list(survivors(experiment.scenario, document)) == []


@pytest.mark.parametrize(
    "word", ["--filter", "--filter=x", "--legacy-file", "A=1); Idle", "$x", "\0", "x" * 201]
)
def test_a_scenario_gives_hosts_no_file_and_no_code(word):
    experiment = find_experiment("lan-spoofing")
    document = tomllib.loads(experiment.default_scenario.read_text())
    assert experiment.scenario.model_validate(document | {"host_options": ["--set", "DISABLE=addresses"]})
    with pytest.raises(ValidationError, match="host_options"):
        experiment.scenario.model_validate(document | {"host_options": [word]})


def test_an_odd_name_for_a_lab_is_refused_and_an_odd_files_name_is_not_used():
    for change in changes():
        with pytest.raises(UserError, match="is not a lab name"):
            rundir.claim(change("lab"), "lab")
        directory, lock = rundir.claim(None, change("net"))
        os.close(lock)
        directory.remove()
        assert directory.name == "lab"


@pytest.mark.parametrize("odd", [it for it in ODD if it not in ("/..", "\0")])
def test_so_is_an_odd_directory_for_labs(monkeypatch, odd):
    monkeypatch.setenv(rundir.ROOT_VARIABLE, f"{os.environ[rundir.ROOT_VARIABLE]}/a{odd}")
    with pytest.raises(UserError, match="use a path of"):
        rundir.living()


@pytest.mark.parametrize(
    ("content", "cause"),
    [('version = 1\n"a\\nb\\u001b[2J" = 1', "a\\nb\\x1b[2J: unknown key"), (None, "no such file")],
)
def test_a_mistake_stays_on_one_line(command, content, cause):
    if content:
        Path(NAME).write_text(content)
    status, message = command("topology", "draw", "--out", "x.svg", "--", NAME)
    assert (status, message.count("\n")) == (2, 1)
    assert SHOWN in message
    assert cause in message


def test_a_scenarios_file_name_has_no_zero_byte(command):
    Path("s.toml").write_text('version = 1\ntopology = "a\\u0000"')
    status, message = command("run", "bottlenecks", "--scenario", "s.toml", "--out", "out")
    assert status == 2
    assert "topology: must be a file's name" in message


@pytest.mark.parametrize("study", ["bottlenecks", "adoptability"])
def test_odd_file_names_stay_text_in_notes_results_and_figures(command, monkeypatch, study):
    titles = []

    def lay_out_title(figure):
        """Matplotlib raises here on text that it takes for bad mathematics, or cannot encode."""
        [title] = (it for it in figure.findobj(Text) if "frac" in it.get_text())
        titles.append((title.get_text(), title.get_window_extent().width > 0))
        return b""

    monkeypatch.setattr(results, "png", lay_out_title)
    Path(NAME).write_text("".join(f"{asn // 2}|{asn}|-1\n" for asn in range(2, 12)) + "odd\n")
    Path("s.toml").write_text("version = 1\n" + "runs = 5\ncost_steps = 2" * (study == "adoptability"))
    status, notes = command(
        "run", study, f"--topology={NAME}", f"--out={NAME}.d", "--workers=1", "--scenario=s.toml"
    )
    assert status in (0, 1), notes
    assert f"warning: {SHOWN}: skipped" in notes
    assert f"figure.png in {SHOWN}.d\n" in notes
    assert [(SHOWN in text, measured) for text, measured in titles] == [(True, True)]
    assert (
        json.loads(Path(f"{NAME}.d/results.json").read_text())["manifest"]["parameters"]["topology"] == NAME
    )


def test_no_text_of_a_traceroute_reaches_the_csv_file(command, monkeypatch):
    monkeypatch.setattr(results, "png", lambda _: b"")
    records = json.dumps([traceroute(probe, TARGET, f"2.{probe}", "4.1", "4.2") for probe in (11, 12)])
    Path("a.json").write_text(records.replace("198.18.4.1", "2001:db8::1%=cmd|',\\n"))
    Path("routes.txt").write_text(route_list())
    command("run", "bottlenecks", "--traceroutes=a.json", "--routes=routes.txt", "--out=out")
    rows = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))
    assert {row["from"] for row in rows} == {"2001:db8::1", "198.18.2.11", "198.18.2.12"}
