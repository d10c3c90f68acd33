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
from passgate.dataplane.engines import find_engine
from passgate.lab import machine
from passgate.lab.lab import Lab
from passgate.lab.launch import running_lab
from passgate.lab.results import Outcome
from passgate.lab.topology import Table, Topology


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
        with running_lab(topology.with_engine(self.engine), self.name) as lab:
            if not self.progress.disable:
                self.progress.console.print(f"Configs and logs: {lab.directory.path}", highlight=False)
            yield lab
            lab.require_services()


@dataclass(frozen=True)
class Experiment(Generic[Parameters]):
    scenario: type[Parameters]
    default_scenario: Path
    measure: Callable[[Parameters, Run], Outcome]

    def load_scenario(self, path: Path | None = None) -> Parameters:
        return tomlfile.load(path or self.default_scenario, self.scenario)

    def perform(self, scenario: Parameters, run: Run) -> tuple[Outcome, dict[str, Any]]:
        """Returns the outcome and the manifest."""
        machine.require_lab_support()
        manifest = {
            "experiment": run.name,
            "quick": run.quick,
            "engine": run.engine,
            "seed": run.seed,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {
                **machine.versions(),
                run.engine: find_engine(run.engine).version(),
                "python": platform.python_version(),
                "linux": platform.release(),
            },
            "cpu": machine.cpu(),
            "parameters": scenario.model_dump(mode="json"),
        }
        started = time.monotonic()
        outcome = self.measure(scenario, run)
        return outcome, manifest | {"seconds": round(time.monotonic() - started, 1)}
