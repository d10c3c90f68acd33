"""A sweep gives the same numbers however it is split, stopped and resumed."""

import io
import json
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest
from rich.console import Console
from rich.progress import Progress

from passgate.analysis.sweep import Checkpoint, Sweeper, checkpoint, job
from passgate.errors import UserError
from support.faults import kills
from support.sweeps import FREE_TASKS, PATIENCE, draw, eventually, in_background, plain, waiting_at
from support.waiting import is_alive

TASKS = range(20)


def swept(path=None, seed=1, workers=1, name="draws", gate=None, tasks=TASKS, identity=None, restart=False):
    """The results, and how many came from the checkpoint."""
    with Sweeper(seed, workers) as sweep:
        sweep.keep_in(Checkpoint(path, identity, restart))
        return plain(sweep.map(name, draw, gate, tasks)), sweep.facts()["resumed"]


@pytest.fixture(autouse=True)
def light_workers(monkeypatch):
    """A worker need not load pytest, as it would for being the main script, or start threads for BLAS."""
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="module")
def expected():
    return swept()[0]


@pytest.fixture
def path(tmp_path):
    """Of a checkpoint with every task."""
    swept(tmp_path / "checkpoint")
    return tmp_path / "checkpoint"


def test_the_numbers_depend_on_seed_name_and_task_but_not_on_the_workers(expected, tmp_path, monkeypatch):
    assert [result["task"] for result in expected] == list(TASKS)
    (tmp_path / "pickle.py").write_text("raise SystemExit('a worker ran a file of the working directory')")
    monkeypatch.chdir(tmp_path)
    assert swept(workers=2)[0] == expected
    every = expected + swept(seed=2)[0] + swept(name="others")[0]
    assert len({tuple(result["numbers"]) for result in every}) == 3 * len(TASKS)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=lambda stop: stop.name)
def test_a_stopped_sweep_leaves_no_worker_and_resumes(tmp_path, expected, stop):
    script = f"""
import signal
from pathlib import Path
from rich.progress import Progress
from passgate.analysis.sweep import Checkpoint, Sweeper
from support.faults import kills
from support.sweeps import draw
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with Sweeper(1, 2, progress=Progress()) as sweep:
        sweep.keep_in(Checkpoint(Path("checkpoint")))
        sweep.map("draws", draw, ".", {TASKS})
except KeyboardInterrupt:
    pass
"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "TTY_COMPATIBLE": "0"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True, **pipes) as process:
        try:
            assert f"draws: {FREE_TASKS} of 20\n" in iter(process.stdout.readline, "")
            eventually(lambda: len(waiting_at(tmp_path)) == 2)
            # A terminal sends Ctrl-C to the workers too.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
            eventually(lambda: not any(map(is_alive, waiting_at(tmp_path))))
            assert "Traceback" not in process.communicate(timeout=PATIENCE)[1]
        finally:
            process.kill()
    assert swept(tmp_path / "checkpoint") == (expected, FREE_TASKS)


def test_a_killed_worker_is_an_error_from_which_the_sweep_resumes(tmp_path, expected):
    sweep = in_background(swept, tmp_path / "checkpoint", workers=2, gate=tmp_path)
    eventually(lambda: len(waiting_at(tmp_path)) == 2)
    os.kill(min(waiting_at(tmp_path)), signal.SIGKILL)
    with pytest.raises(UserError, match="a worker was killed"):
        sweep.result(PATIENCE)
    results, resumed = swept(tmp_path / "checkpoint")
    assert results == expected
    assert 0 < resumed <= FREE_TASKS


def test_a_checkpoint_torn_anywhere_keeps_its_whole_records(path, expected):
    whole = path.read_bytes()
    header = whole.index(b"\n") + 1
    record = (len(whole) - header) // len(TASKS)
    for size in (0, 1, header - 1, header, header + 1, header + record + 20, len(whole) - 1, len(whole)):
        path.write_bytes(whole[:size])
        assert swept(path) == (expected, max(size - header, 0) // record)
        assert path.read_bytes() == whole


def test_a_changed_byte_is_never_believed(path, expected):
    whole = bytearray(path.read_bytes())
    whole[-1] ^= 1
    path.write_bytes(whole)
    assert swept(path) == (expected, len(TASKS) - 1)


def test_other_tasks_do_not_take_these_results(path):
    assert swept(path, tasks=range(1, 21))[1] == swept(path, seed=2)[1] == swept(path, name="x")[1] == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda whole: whole.replace(b'"version": 1', b'"version": 2'), "is of version 2"),
        (lambda whole: whole.replace(b'"code": "', b'"code": "0'), "differs in code"),
        (lambda whole: whole.replace(b'"code"', b'"links": 3, "code"'), "differs in links"),
        (lambda whole: pickle.dumps([1]), "is no checkpoint"),
        (lambda whole: b"[]\n", "is no checkpoint"),
    ],
)
def test_a_foreign_checkpoint_is_kept_until_a_restart(path, expected, change, cause):
    path.write_bytes(foreign := change(path.read_bytes()))
    with pytest.raises(UserError, match=f"{cause}.*--restart"):
        swept(path)
    assert path.read_bytes() == foreign
    assert swept(path, restart=True) == (expected, 0)


@pytest.mark.parametrize("source", ["routefiles/mrt.py", "lab/experiments/adoptability/measure.py"])
def test_the_code_includes_what_prepares_the_tasks(monkeypatch, source):
    before, read = job.code_digest(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * path.match(source))
    assert job.code_digest.__wrapped__() != before


def test_a_kill_at_any_step_leaves_a_checkpoint_that_resumes(tmp_path, expected):
    path, resumed = tmp_path / "checkpoint", set()
    for _ in kills(lambda: swept(path, tasks=range(2))):
        results, kept = swept(path, tasks=range(2))
        assert results == expected[:2]
        resumed.add(kept)
        path.unlink()
    assert resumed >= {0, 1}


def test_a_restart_empties_nothing_through_a_link(tmp_path):
    (tmp_path / "precious").write_text("kept")
    (tmp_path / "checkpoint").symlink_to("precious")
    with pytest.raises(UserError, match="not a regular file"):
        swept(tmp_path / "checkpoint", restart=True)
    assert (tmp_path / "precious").read_text() == "kept"


def test_two_runs_cannot_share_a_checkpoint(path, expected):
    held = Checkpoint(path)
    with pytest.raises(UserError, match="in use by another run"):
        swept(path, restart=True)
    held.close()
    assert swept(path) == (expected, len(TASKS))


def test_a_full_disk_is_one_line_and_loses_nothing(tmp_path, expected, monkeypatch):
    write, room = os.write, iter(range(4, -1, -1))

    def filling(descriptor, content):
        if (left := next(room)) == 0:
            raise OSError(28, os.strerror(28))
        return write(descriptor, content[:9] if left == 1 else content)

    with Sweeper(1, 1) as sweep, monkeypatch.context() as patch:
        sweep.keep_in(Checkpoint(tmp_path / "checkpoint"))
        patch.setattr(checkpoint.os, "write", filling)
        with pytest.raises(UserError, match="cannot keep the checkpoint: No space"):
            sweep.map("draws", draw, None, TASKS)
    assert swept(tmp_path / "checkpoint") == (expected, 3)


def test_no_pickle_is_written_or_read(path):
    assert json.loads(path.read_bytes().partition(b"\n")[0])["version"] == 1
    with pytest.raises(ValueError, match="allow_pickle"):
        job.encode({"x": [object()]})
    with pytest.raises(ValueError, match="pickle"):
        job.decode(pickle.dumps([1]))


def test_a_worker_with_other_code_refuses_the_job(monkeypatch):
    sent = pickle.dumps(job.Job("draws", draw, None, [0], 1))
    monkeypatch.setattr(job, "code_digest", lambda: "other")
    with pytest.raises(UserError, match="another version"):
        pickle.loads(sent)


def test_a_log_shows_what_was_torn_and_resumed_and_each_tenth(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    log = io.StringIO()
    with Sweeper(
        1, 1, progress=Progress(console=Console(file=log, force_terminal=False, width=500))
    ) as sweep:
        sweep.keep_in(Checkpoint(path))
        sweep.map("draws", draw, None, TASKS)
    warning, resuming, *tenths = log.getvalue().splitlines()
    assert "were torn" in warning
    assert resuming == "draws: resuming, with 9 of 20 tasks done"
    assert tenths == [f"draws: {done} of 20" for done in range(10, 21, 2)]
