"""Sweeps the runs of the adoptability model."""

from dataclasses import dataclass

import numpy as np

from passgate.analysis.adoption.runs import CASES, FILTERS_UNDER_ROUTERS, SAVE, Case, Setting, one_run
from passgate.analysis.as_arrays import Floats
from passgate.analysis.intervals import Estimate
from passgate.errors import UserError
from passgate.lab.experiments.adoptability.scenario import AdoptabilityScenario
from passgate.lab.study import StudyRun

LEAST_ASES = 10
MOST_PAIRS = 10_000_000  # of a source and a destination, in one run


@dataclass(frozen=True)
class Findings:
    setting: Setting
    runs: dict[str, Floats]  # the results of `one_run`, stacked

    @property
    def count(self) -> int:
        return len(self.runs["threshold"])

    def of(self, metric: str, case: Case) -> Estimate:
        return Estimate.of(self._runs(metric, case))

    def lead(self, case: Case) -> Estimate:
        """The critical threshold less SAVE's in the same run, which varies far less than either."""
        return Estimate.of(self._runs("threshold", case) - self._runs("threshold", SAVE))

    def _runs(self, metric: str, case: Case) -> Floats:
        return self.runs[metric][:, self.setting.cases.index(case)]


def simulate(scenario: AdoptabilityScenario, run: StudyRun) -> Findings:
    topology = run.topology(scenario)
    size = len(topology)
    if size < LEAST_ASES:
        raise UserError(f"{scenario.topology} has {size} ASes, and the model needs at least {LEAST_ASES}")
    exact = size <= scenario.exact_up_to
    if not exact and size * scenario.destinations > MOST_PAIRS:
        raise UserError(
            f"{scenario.destinations} destinations are too many for {size:,} ASes: "
            f"lower `destinations` to {MOST_PAIRS // size}, and raise `sampled_runs`"
        )
    if not exact and scenario.destinations <= scenario.deployment_steps:
        raise UserError(
            "a sample needs a destination for each deployment step and one for the first adopters: "
            f"raise `destinations` to {scenario.deployment_steps + 1}, or lower `deployment_steps`"
        )
    setting = Setting(
        topology,
        scenario.routing,
        costs=tuple(step / scenario.cost_steps for step in range(scenario.cost_steps + 1)),
        deployments=tuple(
            (step + 1) / scenario.deployment_steps for step in range(scenario.deployment_steps)
        ),
        destinations=None if exact else scenario.destinations,
        cases=CASES + FILTERS_UNDER_ROUTERS if scenario.filters_under_routers else CASES,
        traffic=scenario.traffic,
        attackers=scenario.attackers,
        hosts=scenario.hosts,
        first_adopters=scenario.first_adopters,
        compromised=scenario.compromised,
    )
    count = scenario.runs if exact else scenario.sampled_runs
    results = list(run.sweep.map("runs", one_run, setting, range(count)))
    return Findings(setting, {key: np.array([it[key] for it in results], np.float64) for key in results[0]})
