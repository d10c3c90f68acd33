"""The experiment's parameters."""

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from passgate.analysis.as_rel import parse_asn
from passgate.errors import UserError
from passgate.lab.study import GraphScenario, InputFile


def _as_numbers(value: object) -> list[int]:
    """From a list, or from the text of --target."""
    words = value if isinstance(value, list) else re.split(r"[,\s]+", str(value).strip(", "))
    numbers = set()
    for word in words:
        if (asn := parse_asn(str(word))) is None:
            raise ValueError(f"{word!r} is no AS number")
        numbers.add(asn)
    return sorted(numbers)


class BottlenecksScenario(GraphScenario):
    vantages: int = Field(default=5000, ge=1)
    traceroutes: list[InputFile] = Field(default_factory=list)
    routes: InputFile | None = None
    target: Annotated[list[int], BeforeValidator(_as_numbers)] = Field(default_factory=list)
    region: int = Field(default=20, ge=2)
    links: int = Field(default=20, ge=1, le=100)
    deployments: int = Field(default=10, ge=1, le=100)
    transit_drops: bool = False

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.traceroutes and self.topology:
            raise ValueError("give a topology or traceroutes, not both")
        return self

    def check_flags(self, keys: set[str]) -> None:
        super().check_flags(keys)
        if self.traceroutes and not self.routes:
            raise UserError("traceroutes need --routes: an MRT dump or a list of prefixes and their ASes")
        if self.routes and not self.traceroutes:
            raise UserError(
                "--routes applies only with --traceroutes; for an MRT dump's graph, use --topology"
            )
        if self.traceroutes and (idle := keys & {"topology", "ases", "routing"}):
            raise UserError(f"--{min(idle)} does not apply to traceroutes")
