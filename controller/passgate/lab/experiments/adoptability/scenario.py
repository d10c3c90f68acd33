"""The parameters of the adoptability study."""

from pydantic import Field

from passgate.analysis.adoption.model import Hosts
from passgate.analysis.adoption.runs import Weights
from passgate.analysis.intervals import LEAST_RUNS
from passgate.lab.study import GraphScenario


class AdoptabilityScenario(GraphScenario):
    traffic: Weights = Field(default=Weights.UNIFORM, strict=False)
    attackers: Weights = Field(default=Weights.UNIFORM, strict=False)
    hosts: Hosts = Field(default=Hosts.LEGACY, strict=False)
    first_adopters: float = Field(default=0.01, gt=0, le=0.5)
    compromised: float = Field(default=0.03, gt=0, le=1)
    filters_under_routers: bool = False
    cost_steps: int = Field(default=40, ge=2, le=1000)
    deployment_steps: int = Field(default=10, ge=2, le=100)
    runs: int = Field(default=100, ge=LEAST_RUNS, le=10_000)
    exact_up_to: int = Field(default=1000, ge=0, le=3000)
    sampled_runs: int = Field(default=20, ge=LEAST_RUNS, le=10_000)
    destinations: int = Field(default=16, ge=2, le=1000)
