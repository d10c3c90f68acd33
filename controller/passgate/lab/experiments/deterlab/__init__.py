"""The reflector attack of "Passport: Secure and Adoptable Source Authentication", section 6.4."""

from pathlib import Path

from passgate.lab.experiment import Experiment, Run
from passgate.lab.experiments.deterlab import judge, measure, report
from passgate.lab.experiments.deterlab.scenario import DeterlabScenario
from passgate.lab.results import Outcome


def _run(scenario: DeterlabScenario, run: Run) -> Outcome:
    series = measure.sweep_both_defences(scenario, run)
    return Outcome(
        columns=report.COLUMNS,
        rows=report.rows(series),
        figure=report.figure(series, scenario, run.engine),
        summary=report.summary(series),
        checks=judge.checks(series),
        claims=judge.claims(series) if judge.calibrated(series) else [],
        measurements=report.measurements(series),
    )


EXPERIMENT = Experiment(DeterlabScenario, Path(__file__).with_name("scenario.toml"), _run, bmv2_router="D0")
