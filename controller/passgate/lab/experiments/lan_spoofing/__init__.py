"""The attacks that the cryptographic link layer is to stop, each without it and with it."""

from pathlib import Path

from passgate.lab.experiment import Experiment, Run
from passgate.lab.experiments.lan_spoofing import judge, measure, report
from passgate.lab.experiments.lan_spoofing.scenario import SpoofingScenario
from passgate.lab.results import Outcome


def _run(scenario: SpoofingScenario, run: Run) -> Outcome:
    trials = measure.try_every_attack(scenario, run)
    return Outcome(
        columns=report.COLUMNS,
        rows=report.rows(trials),
        figure=report.figure(trials, run.engine),
        summary=report.summary(trials),
        checks=judge.checks(trials),
        claims=judge.claims(trials),
        measurements=report.measurements(trials),
    )


EXPERIMENT = Experiment(SpoofingScenario, Path(__file__).with_name("scenario.toml"), _run)
