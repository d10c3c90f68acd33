"""Figures 11, 12 and 13 of "Passport: Secure and Adoptable Source Authentication"."""

from pathlib import Path

from passgate.lab.experiments.adoptability import judge, measure, report
from passgate.lab.experiments.adoptability.scenario import AdoptabilityScenario
from passgate.lab.results import Outcome
from passgate.lab.study import Study, StudyRun


def _run(scenario: AdoptabilityScenario, run: StudyRun) -> Outcome:
    findings = measure.simulate(scenario, run)
    return Outcome(
        columns=report.COLUMNS,
        rows=report.rows(findings),
        figure=report.figure(findings, scenario),
        summary=report.summary(findings),
        checks=judge.checks(findings),
        claims=judge.claims(findings),
        measurements=report.measurements(findings),
    )


EXPERIMENT = Study(AdoptabilityScenario, Path(__file__).with_name("scenario.toml"), _run)
