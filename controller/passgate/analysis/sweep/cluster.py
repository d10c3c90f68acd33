"""Workers of an existing Dask cluster."""

import asyncio
import logging
import operator
import pickle
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from passgate.analysis.sweep.job import Job
from passgate.errors import UserError

CONNECT_SECONDS = 5
_PATIENT_SECONDS = 30  # for a scheduler that has answered once


class Cluster:
    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        if not address.strip():  # Dask would start a cluster of its own
            raise UserError("--scheduler needs an address, such as tcp://HOST:8786")
        try:
            import distributed
        except ImportError:
            raise UserError("--scheduler needs Dask: run pip install 'passgate[dask]'") from None
        self._address, self._say = address, say
        self._dask: Any = distributed
        # Whatever ends a sweep is told below, in one line.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        try:
            asyncio.run(asyncio.wait_for(self._greet(), CONNECT_SECONDS))
            self._client = self._dask.Client(address, timeout=_PATIENT_SECONDS, set_as_default=False)
        except Exception as error:  # another service's bytes can raise anything in Dask's parser
            cause = " ".join(str(error).split()) if isinstance(error, ValueError) else "none answers there"
            raise UserError(f"cannot use the Dask scheduler at {address}: {cause}") from None

    async def _greet(self) -> None:
        """A Client would wait for ever on a port that accepts and then says nothing."""
        security = self._dask.Security().get_connection_args("client")
        (await self._dask.comm.connect(self._address, **security)).abort()

    def run(self, job: Job, indices: Sequence[int]) -> Generator[tuple[int, bytes], None, None]:
        """Each task's index and result, as they finish."""
        try:
            if not self._client.nthreads():
                self._say(f"The Dask scheduler at {self._address} has no workers yet; waiting for one")
            # Scattered data would be lost with its worker, but the scheduler can repeat a task. It sees
            # only bytes and standard functions, and so needs no Passgate.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                sent = self._client.submit(pickle.loads, pickle.dumps(job), pure=False)
            futures = self._client.map(operator.call, [sent] * len(indices), indices, pure=False)
            waiting = dict(zip(futures, indices, strict=True))
            del futures  # the cluster forgets a result with our last reference to it
            for future in self._dask.as_completed(waiting, loop=self._client.loop):
                yield waiting.pop(future), future.result()
        except ImportError as error:
            raise UserError(
                f"a Dask worker cannot load the task ({error}): install Passgate on all"
            ) from None
        except self._dask.KilledWorker:
            raise UserError(
                "one task has killed several Dask workers: give them more memory, and run again to resume"
            ) from None
        except (CancelledError, OSError):
            raise UserError(f"lost the Dask scheduler at {self._address}: run again to resume") from None

    def close(self) -> None:
        """Leaves the cluster running, without our tasks."""
        self._client.close()
