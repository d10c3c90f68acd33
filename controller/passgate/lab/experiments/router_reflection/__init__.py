"""The router-reflection attack of "The Case for In-Network Replay Suppression", section 2.1."""

from pathlib import Path

from passgate.lab.experiment import Experiment, Run
from passgate.lab.experiments.router_reflection import judge, measure, report
from passgate.lab.experiments.router_reflection.scenario import ReflectionScenario
from passgate.lab.results import Outcome


def _run(scenario: ReflectionScenario, run: Run) -> Outcome:
    trials = measure.try_each_defence(scenario, run)
    return Outcome(
        columns=report.COLUMNS,
        rows=report.rows(trials),
        figure=report.figure(trials, scenario, run.engine),
        summary=report.summary(trials),
        checks=judge.checks(trials, scenario),
        claims=judge.claims(trials) if judge.calibrated(trials, scenario) else [],
        measurements=report.measurements(trials),
    )


EXPERIMENT = Experiment(ReflectionScenario, Path(__file__).with_name("scenario.toml"), _run, bmv2_router="R4")
