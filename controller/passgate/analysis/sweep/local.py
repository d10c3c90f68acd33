"""Workers on this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection

from passgate.analysis.sweep.job import Job
from passgate.errors import UserError

_SAFE_PATH = "PYTHONSAFEPATH"

_job: Job  # in a worker


class Local:
    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or len(os.sched_getaffinity(0))

    def run(self, job: Job, indices: Sequence[int]) -> Generator[tuple[int, bytes], None, None]:
        """Each task's index and result, as they finish."""
        if (workers := min(self.workers, len(indices))) <= 1:
            yield from ((index, job(index)) for index in indices)
            return
        # Forking is unsafe beside the progress bar's thread.
        context = multiprocessing.get_context("spawn")
        lifeline, held = context.Pipe(duplex=False)
        with _safe_path():
            pool = ProcessPoolExecutor(workers, context, _start, (job, lifeline))
        try:
            # Workers inherit the mask, so Ctrl-C reaches this process alone, even while they start.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                with _safe_path():
                    waiting = {pool.submit(_work, index): index for index in indices}
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            for future in as_completed(waiting):
                yield waiting.pop(future), future.result()
        except BrokenProcessPool:
            raise UserError(
                "a worker was killed, perhaps for want of memory: run again to resume, with fewer --workers"
            ) from None
        finally:
            held.close()
            pool.shutdown()
            lifeline.close()

    def close(self) -> None:
        """Workers last for one sweep, so nothing is left."""


@contextmanager
def _safe_path() -> Iterator[None]:
    """Until it has been given our search path, a new process would import from the working directory."""
    before = os.environ.get(_SAFE_PATH)
    os.environ[_SAFE_PATH] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ[_SAFE_PATH]
        else:
            os.environ[_SAFE_PATH] = before


def _start(job: Job, lifeline: Connection) -> None:
    global _job
    _job = job
    threading.Thread(target=_end_with, args=[lifeline], daemon=True).start()


def _end_with(lifeline: Connection) -> None:
    """The pipe closes when the sweep ends, even by SIGKILL."""
    lifeline.poll(None)
    os._exit(0)


def _work(index: int) -> bytes:
    return _job(index)
