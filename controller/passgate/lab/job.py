"""The outside view of a traffic tool that runs in a node."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from passgate.errors import UserError
from passgate.lab.rundir import PYTHON
from passgate.lab.traffic.control import READY

Result = TypeVar("Result")


class Job(Generic[Result]):
    """Starts the tool and waits until it is ready. Leaving a `with` block stops it."""

    def __init__(
        self, entry: list[str], tool: Callable[..., Result], seconds: float, arguments: dict[str, Any]
    ) -> None:
        runner = [
            *PYTHON,
            "-m",
            "passgate.lab.traffic",
            os.pathsep.join(map(str, sys.path)),
            tool.__module__,
            tool.__name__,
        ]
        self._name = tool.__name__
        self._process = subprocess.Popen(
            [*entry, *runner, str(seconds), json.dumps(arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the lab's owner, who ends the lab
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._input, self._output, self._errors = (
            self._process.stdin,
            self._process.stdout,
            self._process.stderr,
        )
        if self._output.readline().strip() != READY:
            raise self._failure()

    def cue(self, moment: float) -> None:
        """Gives a tool that waits for it the `time.monotonic` moment at which to begin."""
        os.write(self._input.fileno(), str(moment).encode())

    def wait(self) -> Result:
        """The result of a tool that ends by itself."""
        if not (line := self._output.readline()):
            raise self._failure()
        self._close()
        result: Result = json.loads(line)
        return result

    def stop(self) -> Result:
        """Tells the tool to stop, and returns its result."""
        self._input.close()
        return self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._input.close()
        # After a failure or Ctrl-C nobody wants the result, and the tool has been told.
        if failure is None:
            self._close()

    def _close(self) -> None:
        with self._process:
            if not self._output.closed:
                self._input.close()
                self._output.read()

    def _failure(self) -> UserError:
        lines = self._errors.read().splitlines()
        self._close()
        return UserError(f"the traffic tool {self._name} failed: {lines[-1] if lines else 'the lab ended'}")
