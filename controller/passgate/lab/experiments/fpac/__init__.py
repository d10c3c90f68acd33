"""Figure 7 of "FPAC: Fast, Fixed-Cost Authentication for Access to Reserved Resources"."""

from pathlib import Path

from passgate.lab.experiment import Experiment, Run
from passgate.lab.experiments.fpac import judge, measure, report
from passgate.lab.experiments.fpac.scenario import FpacScenario
from passgate.lab.results import Outcome


def _run(scenario: FpacScenario, run: Run) -> Outcome:
    curves = measure.draw_four_curves(scenario, run)
    return Outcome(
        columns=report.COLUMNS,
        rows=report.rows(curves),
        figure=report.figure(curves, scenario, run.engine),
        summary=report.summary(curves),
        checks=judge.checks(curves, scenario),
        claims=judge.claims(curves),
        measurements=report.measurements(curves),
    )


EXPERIMENT = Experiment(FpacScenario, Path(__file__).with_name("scenario.toml"), _run)
