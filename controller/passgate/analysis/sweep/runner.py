"""Shares out the tasks that a checkpoint lacks, and hands back all results in the tasks' order."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from rich.progress import Progress

from passgate.analysis.sweep.checkpoint import Checkpoint
from passgate.analysis.sweep.cluster import Cluster
from passgate.analysis.sweep.job import Job, Result, decode
from passgate.analysis.sweep.local import Local
from passgate.errors import UserError

MOST_TASKS = 100_000

Shared = TypeVar("Shared")
Task = TypeVar("Task")


class Sweeper:
    """Use it in a `with`. It uses every core, unless given a number of workers or a scheduler's address."""

    def __init__(
        self,
        seed: int,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.seed = seed
        self.unfinished = False  # whether a sweep has stopped short
        self._resumed = 0  # tasks that did not have to run
        self._progress = progress or Progress(disable=True)
        self._workers = Local(workers) if scheduler is None else Cluster(scheduler, self._say)
        self._checkpoint = Checkpoint()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.close()
        self._checkpoint.close()

    def keep_in(self, checkpoint: Checkpoint) -> None:
        """Takes the checkpoint over. Without one, no result outlives the process."""
        self._checkpoint.close()
        self._checkpoint = checkpoint
        if checkpoint.torn_bytes:
            self._say(f"warning: the last {checkpoint.torn_bytes} bytes of {checkpoint.path} were torn")

    def facts(self) -> dict[str, Any]:
        workers = self._workers.workers if isinstance(self._workers, Local) else "dask"
        return {"workers": workers, "tasks": len(self._checkpoint), "resumed": self._resumed}

    def map(
        self,
        name: str,
        function: Callable[[Shared, Task, np.random.Generator], Mapping[str, ArrayLike]],
        shared: Shared,
        tasks: Sequence[Task],
    ) -> Iterator[Result]:
        """Runs `function(shared, task, random)` for every task, and then reads the results one at a time.

        The function stands at the top level of a module, and changes nothing in `shared`, which each worker
        gets once. A task is small and has a faithful `repr`. Two sweeps of one run differ in name or tasks.
        """
        if len(tasks) > MOST_TASKS:
            raise UserError(f"{name}: {len(tasks)} tasks are too many; a sweep has up to {MOST_TASKS}")
        job = Job(name, function, shared, list(tasks), self.seed)
        key, total = job.key, len(tasks)
        missing = [index for index in range(total) if not self._checkpoint.has(key, index)]
        if kept := total - len(missing):
            self._resumed += kept
            self._say(f"{name}: resuming, with {kept} of {total} tasks done")
        if missing:
            self.unfinished = True
            bar = self._progress.add_task(name, total=total, completed=kept)
            with closing(self._workers.run(job, missing)) as finishing:
                for done, (index, result) in enumerate(finishing, kept + 1):
                    self._checkpoint.add(key, index, result)
                    self._progress.advance(bar)
                    # A log or a pipe shows no bar, and gets a line for each tenth.
                    if not self._progress.console.is_terminal and 10 * done % total < 10:
                        self._say(f"{name}: {done} of {total}")
            self._progress.remove_task(bar)
            self.unfinished = False
        return (decode(self._checkpoint.read(key, index)) for index in range(total))

    def _say(self, message: str) -> None:
        if not self._progress.disable:
            self._progress.console.print(message, highlight=False, markup=False)
