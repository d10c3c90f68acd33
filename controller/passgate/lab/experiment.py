"""What every experiment shares: its scenario file, its labs, its progress bar and its manifest."""

import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from rich.progress import Progress

from passgate import tomlfile
from passgate.errors import UserError
from passgate.lab import machine
from passgate.lab.lab import Lab
from passgate.lab.launch import running_lab
from passgate.lab.results import Outcome
from passgate.lab.switch import engine_versions
from passgate.lab.topology import BMV2, Table, Topology


class Scenario(Table):
    """An experiment's parameters."""

    version: Literal[1]


Parameters = TypeVar("Parameters", bound=Scenario)


@dataclass
class Run:
    """One run of an experiment, as the experiment sees it."""

    name: str
    engine: str
    quick: bool
    seed: int
    progress: Progress = field(default_factory=lambda: Progress(disable=True))
    bmv2_router: str | None = None

    def __post_init__(self) -> None:
        self._task = self.progress.add_task("Starting", total=None)

    def expect(self, steps: int) -> None:
        self.progress.update(self._task, total=steps)

    def say(self, activity: str) -> None:
        self.progress.update(self._task, description=activity)
        # A log or a pipe shows no bar, and would otherwise be silent for minutes.
        if not self.progress.disable and not self.progress.console.is_terminal:
            self.progress.console.print(activity, highlight=False)

    @contextmanager
    def step(self, activity: str) -> Iterator[None]:
        self.say(activity)
        yield
        self.progress.advance(self._task)

    @contextmanager
    def lab(self, topology: Topology) -> Iterator[Lab]:
        """A lab on the run's engine. Measurements from one in which a daemon has died are refused."""
        self.say("Waiting for routes and keys")
        chosen = (
            topology.with_bmv2_at(self.bmv2_router) if self.bmv2_router else topology.with_engine(self.engine)
        )
        with running_lab(chosen, self.name) as lab:
            if not self.progress.disable:
                self.progress.console.print(f"Configs and logs: {lab.directory.path}", highlight=False)
            yield lab
            lab.require_services()


@dataclass(frozen=True)
class Experiment(Generic[Parameters]):
    scenario: type[Parameters]
    default_scenario: Path
    measure: Callable[[Parameters, Run], Outcome]
    # The one router that bmv2 stands in for. It is slow, so scenario-bmv2.toml has lower rates.
    bmv2_router: str | None = None

    def load_scenario(self, path: Path | None = None, engine: str | None = None) -> Parameters:
        default = self.default_scenario
        if engine == BMV2:
            if not self.bmv2_router:
                raise UserError("this experiment cannot use bmv2: it measures a step that Click does in labs")
            default = default.with_name("scenario-bmv2.toml")
        return tomlfile.load(path or default, self.scenario)

    def perform(self, scenario: Parameters, run: Run) -> tuple[Outcome, dict[str, Any]]:
        """Returns the outcome and the manifest."""
        machine.require_lab_support()
        run.bmv2_router = self.bmv2_router if run.engine == BMV2 else None
        manifest = {
            "experiment": run.name,
            "quick": run.quick,
            "engine": run.engine,
            "seed": run.seed,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {
                **machine.versions(),
                **engine_versions(run.engine),
                "python": platform.python_version(),
                "linux": platform.release(),
            },
            "cpu": machine.cpu(),
            "parameters": scenario.model_dump(mode="json"),
        }
        started = time.monotonic()
        outcome = self.measure(scenario, run)
        return outcome, manifest | {"seconds": round(time.monotonic() - started, 1)}
