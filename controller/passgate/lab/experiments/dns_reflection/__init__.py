"""DNS reflection, against section 5.2 of "PISKES: Pragmatic Internet-Scale Key-Establishment System"."""

from pathlib import Path

from passgate.lab.experiment import Experiment, Run
from passgate.lab.experiments.dns_reflection import judge, measure, report
from passgate.lab.experiments.dns_reflection.scenario import DnsScenario
from passgate.lab.results import Outcome


def _run(scenario: DnsScenario, run: Run) -> Outcome:
    trials = measure.attack_each_server(scenario, run)
    return Outcome(
        columns=report.COLUMNS,
        rows=report.rows(trials),
        figure=report.figure(trials, scenario, run.engine),
        summary=report.summary(trials),
        checks=judge.checks(trials),
        claims=judge.claims(trials),
        measurements=report.measurements(trials),
    )


EXPERIMENT = Experiment(DnsScenario, Path(__file__).with_name("scenario.toml"), _run)
