"""One run of sections 8.3 and 8.4: a random draw of adopters and attackers, put to every mechanism."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from passgate.analysis.adoption.model import Attacker, Hosts, Mechanism, Model, Threat
from passgate.analysis.adoption.process import Process
from passgate.analysis.adoption.routes import Routes
from passgate.analysis.adoption.sample import draw_sample
from passgate.analysis.as_arrays import AsArrays, Flags, Floats
from passgate.analysis.routing import Routing


class Case(NamedTuple):
    mechanism: Mechanism
    attacker: Attacker


INGRESS = Case(Mechanism.INGRESS, Attacker.HOST)
SAVE = Case(Mechanism.SAVE, Attacker.HOST)
HOST = Case(Mechanism.PASSPORT, Attacker.HOST)
MONITOR = Case(Mechanism.PASSPORT, Attacker.MONITOR)
OMNIPRESENT = Case(Mechanism.PASSPORT, Attacker.OMNIPRESENT)
ROUTER = Case(Mechanism.PASSPORT, Attacker.ROUTER)
SUPPRESSION = Case(Mechanism.SUPPRESSION, Attacker.ROUTER)
# Monitors change nothing for the filters, or for Passport with suppression.
CASES = (INGRESS, SAVE, HOST, MONITOR, OMNIPRESENT, ROUTER, SUPPRESSION)
FILTERS_UNDER_ROUTERS = (Case(Mechanism.INGRESS, Attacker.ROUTER), Case(Mechanism.SAVE, Attacker.ROUTER))

# Each has a value for every case and deployment: the mean over all ASes, or over the upgraded ones.
CURVES = ("benefit_all", "benefit_upgraded", "strong_all", "strong_upgraded")


class Weights(StrEnum):
    UNIFORM = "uniform"
    DEGREE = "degree"
    INVERSE_DEGREE = "inverse-degree"

    def of(self, topology: AsArrays) -> Floats:
        power = {Weights.UNIFORM: 0.0, Weights.DEGREE: 1.0, Weights.INVERSE_DEGREE: -1.0}[self]
        return np.maximum(topology.neighbours.degrees, 1.0) ** power


@dataclass(frozen=True, eq=False)
class Setting:
    """What all runs have in common. Without a number of `destinations` to sample, they are exact."""

    topology: AsArrays
    routing: Routing
    costs: tuple[float, ...]
    deployments: tuple[float, ...]
    destinations: int | None = None
    cases: tuple[Case, ...] = CASES
    traffic: Weights = Weights.UNIFORM
    attackers: Weights = Weights.UNIFORM
    hosts: Hosts = Hosts.LEGACY
    first_adopters: float = 0.01
    compromised: float = 0.03

    @cached_property
    def all_routes(self) -> Routes:
        return Routes(self.topology, self.routing, self.traffic.of(self.topology))


def one_run(setting: Setting, _: int, random: np.random.Generator) -> dict[str, Floats]:
    """The first axis of each result, but for `routed`, is the cases."""
    topology = setting.topology
    order = random.permutation(len(topology))
    place = np.argsort(order)

    def cut(share: float) -> int:
        return max(1, round(share * len(topology)))

    def upgraded(share: float) -> Flags:
        return place < cut(share)

    transit = random.permutation(np.flatnonzero(topology.customers.degrees))
    compromised = np.zeros(len(topology), bool)
    compromised[transit[: max(1, int(setting.compromised * len(transit)))]] = True
    if setting.destinations:
        traffic = setting.traffic.of(topology)
        cuts = map(cut, (setting.first_adopters, *setting.deployments))
        sample = draw_sample(order, cuts, traffic, setting.destinations, random)
        routes = Routes(topology, setting.routing, traffic, sample)
    else:
        routes = setting.all_routes

    weights = setting.attackers.of(topology)
    adoption, thresholds, curves = [], [], []
    for case in setting.cases:
        model = Model(routes, case.mechanism, Threat(case.attacker, weights, compromised, setting.hosts))
        shares, threshold = Process(model.gains, upgraded(setting.first_adopters)).survey(setting.costs)
        adoption.append(shares)
        thresholds.append(threshold)
        curves.append([_means(model, upgraded(share)) for share in setting.deployments])
    return {
        "routed": np.array([1 - len(routes.forest.strays[0]) / routes.forest.routed.size]),
        "adoption": np.array(adoption),
        "threshold": np.array(thresholds),
        **dict(zip(CURVES, np.moveaxis(np.array(curves), -1, 0), strict=True)),
    }


def _means(model: Model, upgraded: Flags) -> list[float]:
    return [float(it.mean()) for metric in model.security(upgraded) for it in (metric, metric[upgraded])]
