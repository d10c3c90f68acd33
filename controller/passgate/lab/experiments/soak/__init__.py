"""Every defence of the router at once, under attack and under faults, for a long time."""

from pathlib import Path

from passgate.lab.experiment import Experiment, Run
from passgate.lab.experiments.soak import judge, measure, report
from passgate.lab.experiments.soak.scenario import SoakScenario
from passgate.lab.results import Outcome


def _run(scenario: SoakScenario, run: Run) -> Outcome:
    evidence = measure.soak(scenario, run)
    return Outcome(
        columns=report.COLUMNS,
        rows=report.rows(evidence),
        figure=report.figure(evidence, run.engine),
        summary=report.summary(evidence),
        checks=judge.checks(evidence),
        claims=judge.claims(evidence, scenario),
        measurements=report.measurements(evidence),
    )


EXPERIMENT = Experiment(SoakScenario, Path(__file__).with_name("scenario.toml"), _run)
