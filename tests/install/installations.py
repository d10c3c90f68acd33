"""`make test-install`: what pip installs works by itself, in a fresh environment outside the checkout.

The file's name keeps it out of the default suite, since it compiles twice and needs the package index.
PASSGATE_TEST_PYTHON names the interpreter. The wheel is made of the working tree, by way of an sdist, and git
gives the last commit.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from scapy.utils import RawPcapReader

CHECKOUT = Path(__file__).parents[2].resolve()
PYTHON = os.environ.get("PASSGATE_TEST_PYTHON", sys.executable)
# The list in docs/install.md, with the parts of the C and C++ libraries.
SYSTEM_LIBRARIES = {"libcrypto", "libgmp", "libgmpxx", "libstdc++", "libgcc_s", "libm", "libc"}
ROUTE = ("--path", "1,2,3", "--seed", "1", "--json")


def call(*command, statuses=(0,), **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=3600, **options)
    assert done.returncode in statuses, done.stdout + done.stderr
    return done


@dataclass
class Installation:
    home: Path

    @property
    def venv(self):
        return self.home / "venv"

    @property
    def builds(self):
        return self.home / "builds"

    @property
    def package(self):
        [package] = self.venv.glob("lib/python*/site-packages/passgate")
        return package

    def build_with(self, *command):
        kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        call(*command, cwd=self.home, env=kept | {"TMPDIR": str(self.builds)})

    def run(self, program, *arguments, variables={}, **options):  # noqa: B006
        """As under sudo: the environment is not activated, and no variable is inherited."""
        bare = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(self.home)}
        return call(self.venv / "bin" / program, *arguments, cwd=self.home, env=bare | variables, **options)

    def report(self, *arguments, **options):
        return json.loads(self.run("passgate", *arguments, **options).stdout)

    def files(self):
        return [path for path in self.package.rglob("*") if "__pycache__" not in path.parts]


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request):
    with tempfile.TemporaryDirectory(prefix="passgate-") as home:
        installation = Installation(Path(home))
        installation.builds.mkdir()
        installation.build_with(PYTHON, "-m", "venv", installation.venv)
        if request.param == "wheel":
            installation.build_with(sys.executable, "-m", "build", "--outdir", "dist", CHECKOUT)
            [source] = installation.home.glob("dist/*.whl")
        else:
            source = f"git+{CHECKOUT.as_uri()}"
        installation.build_with(installation.venv / "bin" / "pip", "install", "--no-compile", source)
        shutil.rmtree(installation.builds)
        yield installation


def tracked(folder):
    return call("git", "ls-files", "-z", cwd=CHECKOUT / folder).stdout.split("\0")[:-1]


def test_every_module_scenario_config_topology_and_p4_source_is_inside(installed):
    places = {"controller/passgate": "."} | {
        each: f"_bundle/{each}" for each in ("configs", "topologies", "p4")
    }
    wanted = [Path(place, name) for folder, place in places.items() for name in tracked(folder)]
    assert Path("lab/experiments/deterlab/scenario.toml") in wanted
    assert [path for path in wanted if not (installed.package / path).is_file()] == []


def test_nothing_points_at_the_checkout_or_the_build_tree(installed):
    files = [*installed.files(), *installed.package.parent.glob("*.pth"), installed.venv / "bin" / "passgate"]
    assert [path for path in files if path.is_symlink()] == []
    for place in (f"{CHECKOUT}/", f"{installed.builds}/"):
        assert [path for path in files if path.is_file() and place.encode() in path.read_bytes()] == []


def test_the_programs_need_only_the_stated_libraries(installed):
    programs = list((installed.package / "_bundle" / "bin").iterdir())
    assert {"passgate-engine", "passgate-bench-packets"} <= {program.name for program in programs}
    for program in programs:
        dynamic = call("readelf", "--dynamic", program).stdout
        needed = set(re.findall(r"\(NEEDED\).*\[(lib[^.]+)\.so", dynamic))
        assert "libc" in needed
        assert needed <= SYSTEM_LIBRARIES, program.name
        assert not re.search("RPATH|RUNPATH", dynamic), program.name


def test_every_module_imports_with_the_declared_dependencies(installed):
    """Among them Mininet, which needs a distutils. Only the module for Dask belongs to an extra."""
    sources = [
        path.relative_to(installed.package.parent) for path in installed.files() if path.suffix == ".py"
    ]
    modules = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in sources}
    modules.remove("passgate.analysis.sweep.cluster")
    script = "import sys\nfor name in sys.argv[1:]: __import__(name)\nprint('mininet.node' in sys.modules)"
    assert installed.run("python", "-c", script, *sorted(modules)).stdout == "True\n"


def test_the_doctor_finds_the_bundle_and_its_engine(installed):
    checks = {
        check["name"]: check for check in installed.report("doctor", "--json", statuses=(0, 1))["checks"]
    }
    assert checks["bundle"]["detail"] == str(installed.package / "_bundle")
    assert checks["builtin engine"]["ok"]
    assert checks["click engine"]["fix"].endswith("--no-cache-dir PASSGATE_GIT_URL_OR_SDIST")


@pytest.mark.parametrize(
    "engine",
    ["builtin", *(pytest.param(name, marks=pytest.mark.upstream) for name in ("click", "fastclick"))],
)
def test_the_pcap_round_trip(installed, engine):
    variable = f"PASSGATE_{engine.upper()}"
    if engine != "builtin" and variable not in os.environ:
        pytest.skip(f"{variable} is not set")

    def verdicts(*arguments):
        variables = {variable: os.environ.get(variable, "")}
        return installed.report("pcap", *arguments, *ROUTE, "--engine", engine, variables=variables)[
            "verdicts"
        ]

    def frames(name):
        with RawPcapReader(str(installed.home / name)) as reader:
            return [frame for frame, _ in reader]

    installed.run("passgate", "pcap", "example", "sent.pcap")
    stamped = verdicts("stamp", "sent.pcap", "stamped.pcap")["stamped"]
    assert stamped > 0
    assert verdicts("verify", "stamped.pcap", "transit.pcap", "--at", "2")["verified"] == stamped
    assert verdicts("verify", "transit.pcap", "delivered.pcap", "--at", "3")["verified"] == stamped
    assert frames("delivered.pcap") == frames("sent.pcap") != frames("stamped.pcap")
    assert verdicts("verify", "sent.pcap", "spoofed.pcap", "--at", "3")["verified"] == 0


@pytest.mark.lab
def test_the_quick_deterlab_experiment(installed):
    """Whether its timings hold is a matter of the machine, and of tests/lab/test_deterlab.py."""
    command = ("run", "deterlab", "--quick", "--engine", "builtin", "--out", "results", "--json")
    result = installed.report(*command, statuses=(0, 1, 3))
    print(json.dumps({part: result[part] for part in ("valid", "checks", "claims")}, indent=1))
    carried = [series["calibration_load"] > 0 for series in result["measurements"].values()]
    assert carried == [True, True]  # through the routers, with Passport and without
    wanted = call(PYTHON, "-c", "import platform; print(platform.python_version())").stdout.strip()
    assert result["manifest"]["versions"]["python"] == wanted
    assert (installed.home / "results" / "figure.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((installed.home / "results" / "results.json").read_text()) == result
