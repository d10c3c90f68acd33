"""A sweep on a Dask scheduler with two workers, all on loopback, equals the local one."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from distributed import Client

from passgate.analysis.sweep import Sweeper, cluster
from passgate.errors import UserError
from passgate.lab.experiments.bottlenecks import EXPERIMENT
from passgate.lab.study import Means
from support.sweeps import PATIENCE, draw, eventually, in_background, plain, waiting_at

TASKS = range(40)
# The cluster need not watch and profile itself.
_LIGHT = {
    "OPENBLAS_NUM_THREADS": "1",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "60s",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "60s",
}


@pytest.fixture
def dask(tmp_path):
    """Its processes work in a directory of their own, and only the workers can import the tests' tasks."""
    home = tmp_path / "cluster"
    home.mkdir()

    def start(program, *arguments, **environment):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments, "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        environment |= {"DASK_TEMPORARY_DIRECTORY": str(home), **_LIGHT}
        process = stack.enter_context(subprocess.Popen(command, cwd=home, env=os.environ | environment))
        stack.callback(process.kill)
        return process

    def written_address():
        assert scheduler.poll() is None
        with suppress(OSError, ValueError):
            return json.loads((home / "scheduler.json").read_text())["address"]

    with ExitStack() as stack:
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        address, tests = eventually(written_address), str(Path(__file__).parents[1])
        workers = [start("worker", address, "--no-nanny", "--nthreads=1", PYTHONPATH=tests) for _ in range(2)]
        with Client(address, timeout=PATIENCE, set_as_default=False) as client:
            client.wait_for_workers(2, PATIENCE)
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)


def swept(gate=None, function=draw, **where):
    with Sweeper(1, **where) as sweep:
        return plain(sweep.map("draws", function, gate, TASKS))


def unknown_to_the_workers(*_):
    return {}


def test_a_cluster_equals_the_local_sweep_as_it_loses_a_worker_and_then_its_scheduler(
    dask, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", PATIENCE)
    monkeypatch.chdir(tmp_path)
    Path("as-rel.txt").write_text("".join(f"{asn // 3}|{asn}|-1\n" for asn in range(3, 200)) + "1|2|0\n")
    scenario = EXPERIMENT.load_scenario(topology=Path("as-rel.txt"))
    here, there = (
        in_background(EXPERIMENT.perform, "bottlenecks", scenario, False, 1, tmp_path, means).result(
            PATIENCE
        )[0]
        for means in (Means(workers=1), Means(scheduler=dask.address))
    )
    assert (there.rows, there.measurements) == (here.rows, here.measurements)

    with pytest.raises(UserError, match="a Dask worker cannot load the task"):
        in_background(swept, function=unknown_to_the_workers, scheduler=dask.address).result(PATIENCE)

    sweep = in_background(swept, tmp_path, scheduler=dask.address)
    eventually(lambda: waiting_at(tmp_path) == {worker.pid for worker in dask.workers})
    dask.workers[0].kill()  # in the middle of a task
    dask.workers[0].wait()
    (tmp_path / "open").touch()
    assert sweep.result(PATIENCE) == swept(workers=1)

    (gate := tmp_path / "gate").mkdir()
    sweep = in_background(swept, gate, scheduler=dask.address)
    eventually(lambda: waiting_at(gate))
    dask.scheduler.kill()
    with pytest.raises(UserError, match="lost the Dask scheduler"):
        sweep.result(PATIENCE)


@pytest.mark.parametrize("listening", [False, True], ids=["closed", "mute"])
def test_a_dead_address_is_one_line(monkeypatch, listening):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listening:
            ours.listen()
        with pytest.raises(UserError, match=r"scheduler at 127\.0\.0\.1:\d+: none answers there$"):
            Sweeper(1, scheduler=f"127.0.0.1:{ours.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "nonsense://127.0.0.1:1", "tcp://127.0.0.1:port"])
def test_a_malformed_address_is_one_line(address):
    with pytest.raises(UserError, match="scheduler"):
        Sweeper(1, scheduler=address)


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UserError, match=r"passgate\[dask\]"):
        Sweeper(1, scheduler="127.0.0.1:1")
