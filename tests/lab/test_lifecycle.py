"""The `lab` commands, and what is left of a lab after each way of ending it."""

import json
import os
import signal
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from lab.helpers import PASSGATE, PATIENCE, eventually, passgate, ping
from passgate.errors import UserError
from passgate.lab import rundir
from passgate.lab.lab import Lab
from passgate.lab.protocol import SupervisorClient
from passgate.lab.readiness import wait_until_ready

pytestmark = pytest.mark.lab

# R1 and R3 are both providers of R2, which must not carry traffic between them.
VALLEY = """
version = 1
engine = "builtin"
as = [
    { number = 1, routers = ["R1"], hosts = { A = "R1" }, upgraded = true },
    { number = 2, routers = ["R2"], hosts = { B = "R2" } },
    { number = 3, routers = ["R3"] },
]
link = [{ ends = ["R1", "R2"], provider = "R1" }, { ends = ["R2", "R3"], provider = "R3" }]
"""


@pytest.fixture(scope="module")
def topology(tmp_path_factory):
    path = tmp_path_factory.mktemp("topology") / "valley.toml"
    path.write_text(VALLEY)
    return path


@pytest.fixture(scope="module")
def bystander(topology):
    """A lab that must outlive whatever happens to the others."""
    lab = up(topology)
    yield lab
    assert passgate("lab", "down", "--name", lab.name).returncode == 0


def up(topology, *options):
    done = passgate("lab", "up", topology, "--json", *options)
    assert done.returncode == 0, done.stderr
    return Lab.find(json.loads(done.stdout)["name"])


def namespaces_in_use():
    """The PID and network namespace of each live process."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found.add(((process / "ns/pid").readlink(), (process / "ns/net").readlink()))
    return found


class Remains:
    """True while any process is in one of a lab's namespaces. Nothing else holds them: none has a name."""

    def __init__(self, directory):
        pids = Path(f"/proc/{SupervisorClient(directory).pid()}/ns/pid")
        # While we hold the namespace open, the kernel cannot give its number to another.
        self._held = pids.open()
        self._pids = pids.readlink()
        self.networks = {net for pid, net in namespaces_in_use() if pid == self._pids}

    def __bool__(self):
        return any(pid == self._pids for pid, _ in namespaces_in_use())

    def __del__(self):
        self._held.close()


def assert_untouched(lab):
    lab.require_services()
    assert ping(lab, "A", lab.address("B"), 3) == 3


def test_the_run_directory_is_private_and_holds_the_configs(bystander):
    assert stat.S_IMODE(bystander.directory.path.stat().st_mode) == 0o700
    names = {path.name for path in (bystander.directory.path / "R1").iterdir()}
    assert {
        "router.click",
        "bird.conf",
        "controller.toml",
        "engine.log",
        "bird.log",
        "controller.log",
    } <= names


def test_a_lab_has_no_route_out_and_no_valley(bystander):
    assert "10.2.0.0/16" in bystander.kernel_routes("R1")
    assert not {"default", "10.3.0.0/16"} & bystander.kernel_routes("R1")
    assert not {"default", "10.1.0.0/16"} & bystander.kernel_routes("R3")


def test_exec_passes_words_and_status_through(bystander):
    done = passgate(
        "lab", "exec", "A", "--name", bystander.name, "--", "sh", "-c", 'echo "$1"; exit 7', "-", "$x y"
    )
    assert (done.returncode, done.stdout) == (7, "$x y\n")
    done = passgate("lab", "exec", "Z", "--name", bystander.name, "--", "true")
    assert done.returncode == 2
    assert "no node 'Z'" in done.stderr


def test_a_timeout_says_what_is_missing(bystander):
    assert passgate("lab", "link", "R2", "R3", "down", "--name", bystander.name).returncode == 0
    try:
        eventually(lambda: "10.3.0.0/16" not in bystander.kernel_routes("R2"))
        with pytest.raises(UserError, match=r"no BGP session to_R3_v4; R2 has no route to 10\.3\.0\.0/16"):
            wait_until_ready(bystander, 0)
    finally:
        assert passgate("lab", "link", "R2", "R3", "up", "--name", bystander.name).returncode == 0
    wait_until_ready(bystander, PATIENCE)


def test_a_host_has_its_route_again_after_its_link_was_down(bystander):
    bystander.set_link("B", "R2", up=False)
    assert ping(bystander, "A", bystander.address("B"), 1) == 0
    bystander.set_link("B", "R2", up=True)
    eventually(lambda: ping(bystander, "A", bystander.address("B"), 3) == 3)


def test_down_ends_one_lab_of_two_with_all_that_was_started_in_it(topology, bystander):
    second = up(topology)
    assert (bystander.name, second.name) == ("valley", "valley-2")
    second.run("A", "sh", "-c", "setsid sleep 600 >/dev/null 2>&1 &")
    remains = Remains(second.directory)
    assert len(remains.networks) == 7  # five nodes, one engine and the supervisor

    assert "--name" in passgate("lab", "down").stderr
    assert "in use" in passgate("lab", "up", topology, "--name", "valley-2").stderr
    assert remains
    assert passgate("lab", "down", "--name", "valley-2").returncode == 0
    assert not remains
    assert not second.directory.path.exists()
    assert_untouched(bystander)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("command", ["run", "up"])
def test_nothing_is_left_when_the_command_is_interrupted(bystander, tmp_path, lab_root, command, ending):
    words = {"run": ["run", "deterlab", "--quick", "--out", tmp_path], "up": ["lab", "up", "deterlab"]}[
        command
    ]
    interfaces = set(Path("/sys/class/net").iterdir())
    directory = rundir.RunDirectory(Path(lab_root, "deterlab"))
    ignoring_sigint = ["sh", "-c", 'trap "" INT; exec "$@"', "-"]  # as a script's background job does
    with subprocess.Popen(
        [*ignoring_sigint, PASSGATE, *words, "--engine", "builtin"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            if command == "run":
                assert any("calibrating" in line for line in process.stderr)
            eventually(directory.log("D11", "controller").exists)
            remains = Remains(directory)
            assert remains
        finally:
            process.send_signal(ending)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode in (130, -signal.SIGKILL)
    eventually(lambda: not remains)
    assert not directory.path.exists()
    assert set(Path("/sys/class/net").iterdir()) == interfaces
    assert not list(tmp_path.iterdir())
    assert_untouched(bystander)


def test_a_rerun_clears_what_a_killed_supervisor_left(topology, bystander):
    killed = up(topology, "--name", "killed")
    remains = Remains(killed.directory)
    os.kill(SupervisorClient(killed.directory).pid(), signal.SIGKILL)
    eventually(lambda: not remains and not killed.directory.is_held())
    assert killed.directory.path.exists()
    assert "no lab is named" in passgate("lab", "status", "--name", "killed").stderr

    rerun = up(topology, "--name", "rerun")
    assert not killed.directory.path.exists()
    assert passgate("lab", "down", "--name", rerun.name).returncode == 0
    assert_untouched(bystander)


def test_only_run_directories_are_ever_cleared(lab_root):
    precious = Path(lab_root, "precious")
    precious.mkdir()
    directory, lock = rundir.claim(None, "precious")
    os.close(lock)
    directory.remove()
    assert directory.name == "precious-2"
    assert precious.exists()


def test_doctor_finds_an_interface_with_offloads_on(bystander):
    def check():
        done = subprocess.run(
            [*bystander.entry("B"), PASSGATE, "doctor", "to-R2", "--json"], capture_output=True
        )
        return done.returncode, json.loads(done.stdout)["checks"][-1]["fix"]

    assert check() == (0, None)
    bystander.run("B", "ethtool", "-K", "to-R2", "gro", "on")
    assert check() == (1, "run: ethtool -K to-R2 gro off")
    bystander.run("B", "ethtool", "-K", "to-R2", "gro", "off")
