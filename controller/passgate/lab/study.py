"""Experiments that compute: they need no lab, engine or root, and their sweeps resume."""

import hashlib
import importlib.metadata
import platform
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, ValidationInfo
from rich.progress import Progress

from passgate import tomlfile
from passgate.analysis.as_arrays import AsArrays
from passgate.analysis.graph_files import read_graph
from passgate.analysis.power_law import power_law
from passgate.analysis.routing import Routing
from passgate.analysis.sweep import Checkpoint, Sweeper
from passgate.errors import UserError, printable
from passgate.lab import machine, results
from passgate.lab.results import Outcome

CHECKPOINT = "sweep.checkpoint"
GENERATOR = "generator"


def _file(value: object, info: ValidationInfo) -> Path:
    if isinstance(value, Path):  # from a flag, or placed already
        return value
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("must be a file's name, in quotes")
    return Path((info.context or {}).get("directory", ""), value)


def _file_or_generator(value: object, info: ValidationInfo) -> Path | None:
    return None if value is None or str(value) == GENERATOR else _file(value, info)


# Relative to the scenario file. Its content goes into the manifest and the checkpoint's identity.
InputFile = Annotated[Path, BeforeValidator(_file)]


class StudyScenario(tomlfile.Table):
    """With --quick, the keys of the table `quick` replace those at the top. Flags replace both."""

    model_config = ConfigDict(strict=True)

    version: Literal[1]
    quick: dict[str, Any] = Field(default_factory=dict, exclude=True)

    def check_flags(self, keys: set[str]) -> None:
        """Raises a UserError if a flag, named by its key, would have no effect."""

    def inputs(self) -> dict[str, list[Path]]:
        listed = {key: value if isinstance(value, list) else [value] for key, value in self}
        return {key: paths for key, paths in listed.items() if paths and isinstance(paths[0], Path)}


class GraphScenario(StudyScenario):
    """Of a study on an AS graph."""

    topology: Annotated[Path | None, BeforeValidator(_file_or_generator)] = None  # None for the generator
    ases: int = Field(default=1000, ge=10, le=1_000_000)  # for the generator
    routing: Routing = Field(default=Routing.VALLEY_FREE, strict=False)

    def check_flags(self, keys: set[str]) -> None:
        if self.topology and "ases" in keys:
            raise UserError(f"--ases sizes the generator, but the topology is {self.topology}")


Parameters = TypeVar("Parameters", bound=StudyScenario)


@dataclass
class StudyRun:
    """One run of a study, as the study sees it."""

    quick: bool
    seed: int
    sweep: Sweeper
    progress: Progress = field(default_factory=lambda: Progress(disable=True))
    measurements: dict[str, Any] = field(default_factory=dict)  # join those of the outcome

    def say(self, message: str) -> None:
        if not self.progress.disable:
            self.progress.console.print(printable(message), highlight=False, markup=False)

    @contextmanager
    def step(self, activity: str) -> Iterator[None]:
        """Shows work outside a sweep."""
        if not self.progress.console.is_terminal:
            self.say(activity)
        bar = self.progress.add_task(printable(activity), total=None)
        yield
        self.progress.remove_task(bar)

    def topology(self, scenario: GraphScenario) -> AsArrays:
        if not scenario.topology:
            return power_law(scenario.ases, self.seed)
        with self.step(f"Reading {scenario.topology}"):
            read = read_graph(scenario.topology)
        for warning in read.warnings():
            self.say(f"warning: {warning}")
        self.measurements["topology_file"] = read.facts()
        return AsArrays.of(read.graph)


@dataclass(frozen=True)
class Means:
    """How a study is run. None of this changes its numbers."""

    workers: int | None = None
    scheduler: str | None = None
    restart: bool = False
    progress: Progress = field(default_factory=lambda: Progress(disable=True))


@dataclass(frozen=True)
class Study(Generic[Parameters]):
    scenario: type[Parameters]
    default_scenario: Path
    measure: Callable[[Parameters, StudyRun], Outcome]

    def load_scenario(self, path: Path | None = None, quick: bool = False, **flags: Any) -> Parameters:
        """Each flag has the name of the key that it replaces."""
        path = path or self.default_scenario
        scenario = tomlfile.load(path, self.scenario)
        shorter = self._changed(scenario, scenario.quick, path, f"{path}: quick.")
        scenario = self._changed(shorter if quick else scenario, flags, path, "--")
        scenario.check_flags(set(flags))
        return scenario

    def _changed(
        self, scenario: Parameters, changes: Mapping[str, Any], path: Path, label: str
    ) -> Parameters:
        document = dict(scenario) | dict(changes)
        try:
            return self.scenario.model_validate(document, context={"directory": path.absolute().parent})
        except ValidationError as error:
            place, cause = tomlfile.explain(error, document)
            blamed = f"{label}{tomlfile.format_place(place)}: " if place and place[0] in changes else ""
            raise UserError(blamed + cause) from None

    def perform(
        self, name: str, scenario: Parameters, quick: bool, seed: int, out: Path, means: Means
    ) -> tuple[Outcome, dict[str, Any]]:
        """Writes the results, and returns the outcome and the manifest. Until then `out` has a checkpoint."""
        if seed < 0:
            raise UserError("--seed must not be negative")
        inputs = {key: [_digest(path) for path in paths] for key, paths in scenario.inputs().items()}
        parameters = scenario.model_dump(mode="json")
        manifest = {
            "experiment": name,
            "quick": quick,
            "engine": None,
            "seed": seed,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {
                **{package: importlib.metadata.version(package) for package in ("passgate", "numpy")},
                "python": platform.python_version(),
            },
            "cpu": machine.cpu(),
            "parameters": parameters,
            "inputs": inputs,
        }
        # A file counts by its content, wherever it lies.
        identity = parameters | inputs | {"experiment": name, "quick": quick, "seed": seed}
        started = time.monotonic()
        results.prepare(out)
        with Sweeper(seed, means.workers, means.scheduler, means.progress) as sweep:
            sweep.keep_in(checkpoint := Checkpoint(out / CHECKPOINT, identity, means.restart))
            run = StudyRun(quick, seed, sweep, means.progress)
            try:
                outcome = self._measured(scenario, run, checkpoint)
                outcome.measurements |= run.measurements
                manifest |= {"sweep": sweep.facts(), "seconds": round(time.monotonic() - started, 1)}
                results.write(out, outcome, manifest)
            except KeyboardInterrupt:
                if len(checkpoint):
                    run.say(f"Interrupted. The same command resumes, with {len(checkpoint)} tasks done")
                raise
            checkpoint.close(discard=True)
        return outcome, manifest

    def _measured(self, scenario: Parameters, run: StudyRun, checkpoint: Checkpoint) -> Outcome:
        fresh = not len(checkpoint)
        try:
            return self.measure(scenario, run)
        except UserError:
            # The same command would only be refused again, and its results would block a corrected one.
            if fresh and not run.sweep.unfinished:
                checkpoint.close(discard=True)
            raise


def _digest(path: Path) -> str:
    try:
        if str(path) == "-" or not stat.S_ISREG(path.stat().st_mode):
            raise UserError(f"{path} must be a regular file, because it is read more than once")
        with path.open("rb") as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
