"""From a topology or traceroutes to the answers."""

from dataclasses import dataclass

from passgate.analysis.bottlenecks import deployment
from passgate.analysis.bottlenecks.exposure import Exposure, exposure_of
from passgate.analysis.bottlenecks.links import Bottlenecks, densest
from passgate.analysis.bottlenecks.on_topology import paths_on, region
from passgate.analysis.bottlenecks.on_traceroutes import Survey
from passgate.analysis.bottlenecks.paths import Paths
from passgate.errors import UserError
from passgate.lab.experiments.bottlenecks.scenario import BottlenecksScenario
from passgate.lab.study import StudyRun
from passgate.routefiles.load import load_routes


@dataclass(frozen=True)
class Findings:
    target: list[int]
    traced: bool  # whether routers are interfaces, and not whole ASes
    paths: Paths
    bottlenecks: Bottlenecks
    exposure: Exposure
    plan: deployment.Plan
    target_alone: deployment.Left  # if the target's ASes, and no others, suppress replays


def find(scenario: BottlenecksScenario, run: StudyRun) -> Findings:
    target, paths = (_from_traceroutes if scenario.traceroutes else _from_topology)(scenario, run)
    with run.step(f"Ranking the links of {paths.routes} routes"):
        bottlenecks = densest(paths, scenario.links)
        if not bottlenecks.links:
            raise UserError("the traceroutes show no link: no two routers in a row answer, or none persists")
        exposure = exposure_of(paths, bottlenecks, scenario.transit_drops)
        plan = deployment.plan(exposure, scenario.deployments)
    alone = deployment.left_by(exposure, target)
    return Findings(target, bool(scenario.traceroutes), paths, bottlenecks, exposure, plan, alone)


def _from_topology(scenario: BottlenecksScenario, run: StudyRun) -> tuple[list[int], Paths]:
    topology = run.topology(scenario)
    target = scenario.target or region(topology, scenario.region)
    if not scenario.target:
        run.say(f"No --target, so it is a provider and its customers: {','.join(map(str, target))}")
    paths, vantages = paths_on(topology, scenario.routing, target, scenario.vantages, run.sweep)
    run.measurements |= {"vantages": vantages, "unrouted": vantages * len(target) - paths.routes}
    return target, paths


def _from_traceroutes(scenario: BottlenecksScenario, run: StudyRun) -> tuple[list[int], Paths]:
    assert scenario.routes
    with run.step(f"Reading {scenario.routes}"):
        routes = load_routes(scenario.routes)
    for warning in routes.warnings():
        run.say(f"warning: {warning}")
    with run.step("Reading the traceroutes"):
        survey = Survey(scenario.traceroutes, routes, scenario.target)
        paths = survey.paths()
    target, reader = sorted(survey.target), survey.reader
    if not scenario.target:
        run.say(f"No --target, so it is the AS that most traceroutes aim at: {target[0]}")
    for name in reader.truncated:
        run.say(f"warning: {name} is truncated; used what comes before the cut")
    if reader.skipped:
        reasons = ", ".join(f"{count} as {reason}" for reason, count in reader.skipped.most_common())
        run.say(f"warning: of {reader.records} records, skipped {reasons}")
    if not len(paths.outbound):
        run.say(
            "warning: no traceroute leads back to a vantage point's AS, so outbound replay goes uncounted"
        )
    run.measurements["traceroutes"] = survey.facts()
    return target, paths
