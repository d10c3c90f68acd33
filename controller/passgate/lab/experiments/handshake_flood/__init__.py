"""Honest handshakes under a flood of forged ones, with each of the thesis's defences and with none."""

from pathlib import Path

from passgate.lab.experiment import Experiment, Run
from passgate.lab.experiments.handshake_flood import judge, measure, report
from passgate.lab.experiments.handshake_flood.scenario import FloodScenario
from passgate.lab.results import Outcome


def _run(scenario: FloodScenario, run: Run) -> Outcome:
    arms = measure.try_every_defence(scenario, run)
    return Outcome(
        columns=report.COLUMNS,
        rows=report.rows(arms),
        figure=report.figure(arms, scenario, run.engine),
        summary=report.summary(arms, scenario),
        checks=judge.checks(arms, scenario),
        claims=judge.claims(arms, scenario),
        measurements=report.measurements(arms, scenario),
    )


EXPERIMENT = Experiment(FloodScenario, Path(__file__).with_name("scenario.toml"), _run)
