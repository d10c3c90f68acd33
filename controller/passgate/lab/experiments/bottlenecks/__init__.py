"""Section 2 of "The Case for In-Network Replay Suppression", as a defender's question."""

from pathlib import Path

from passgate.lab.experiments.bottlenecks import figure, judge, measure, report
from passgate.lab.experiments.bottlenecks.scenario import BottlenecksScenario
from passgate.lab.results import Outcome
from passgate.lab.study import Study, StudyRun


def _run(scenario: BottlenecksScenario, run: StudyRun) -> Outcome:
    found = measure.find(scenario, run)
    links, deployments = report.summaries(found)
    return Outcome(
        columns=report.COLUMNS,
        rows=report.rows(found),
        figure=figure.figure(found, _source(scenario)),
        summary=links,
        checks=judge.checks(found),
        claims=judge.claims(found),
        measurements=report.measurements(found),
        more_summaries=[deployments],
    )


def _source(scenario: BottlenecksScenario) -> str:
    if scenario.traceroutes:
        return "RIPE Atlas traceroutes"
    graph = scenario.topology.name if scenario.topology else f"a generated topology of {scenario.ases:,} ASes"
    return f"{graph} with {scenario.routing} routing"


EXPERIMENT = Study(BottlenecksScenario, Path(__file__).with_name("scenario.toml"), _run)
