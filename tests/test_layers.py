"""Imports and includes run one way, as docs/architecture.md draws them."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "controller" / "passgate"
# What each part may import, besides whatever those may.
BELOW = {
    "cli": ["bench"],
    "bench": ["lab"],
    "lab": ["control", "analysis"],
    "control": ["piskes", "lan"],
    "piskes": ["dataplane"],
    "lan": ["dataplane"],
    "dataplane": ["routefiles"],
    "analysis": ["routefiles"],
    "routefiles": ["wire"],
    "wire": [],
}
MAY_INCLUDE = {
    "core": {"core"},
    "runtime": {"runtime", "click"},
    "elements": {"elements", "core", "click"},
    "bench": {"bench", "core"},
}
IO_OR_CLOCK = re.compile(
    r"#include <(chrono|ctime|time.h|sys/time.h|[io]?fstream|iostream|filesystem|unistd.h|fcntl.h|poll.h"
    r"|sys/socket.h|sys/stat.h|syslog.h)>"
    r"|\b(f?printf|f?puts|fopen|getenv|clock_gettime|gettimeofday|__rdtsc)\(|\bstd::chrono\b"
)
PROTOCOLS = re.compile(r"passport|piskes|fpac|cll|puzzle|dns|shim|counter.?flood|replay", re.IGNORECASE)


def allowed(part):
    return {part}.union(*(allowed(lower) for lower in BELOW[part]))


def imports(path):
    package = path.relative_to(PACKAGE.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ((*base, *module, alias.name) for alias in node.names)


def test_every_part_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(BELOW)


def test_python_imports_run_one_way_and_only_labs_import_mininet():
    wrong, seen = [], set()
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0]
        may = allowed(part) if part in BELOW else set()  # the modules at the top are below every part
        for name in imports(path):
            other = name[1] if name[0] == "passgate" and len(name) > 1 else None
            seen.add((part, other))
            if other in set(BELOW) - may or (name[0] == "mininet" and part != "lab"):
                wrong.append(f"{path.relative_to(PACKAGE)} imports {'.'.join(name)}")
    assert ("cli", "lab") in seen
    assert wrong == []


def test_the_model_has_no_way_to_call_the_core():
    """It could only do so through a library or a program, and those lie in the bundle."""
    ways = {("ctypes",), ("cffi",), ("subprocess",), ("importlib",), ("passgate", "bundle")}
    names = {name for path in (PACKAGE / "wire").rglob("*.py") for name in imports(path)}
    assert ("scapy", "packet", "Packet") in names
    assert [name for name in names if {name[:1], name[:2]} & ways] == []


def sources(folder):
    found = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".cc", ".hh", ".h")]
    assert found
    return found


def lines_with(pattern, paths):
    lines = ((path, line) for path in paths for line in path.read_text().splitlines())
    return [f"{path.relative_to(ROOT)}: {line}" for path, line in lines if pattern.search(line)]


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_includes_run_one_way(folder):
    others = {*MAY_INCLUDE, "click", "fuzz", r"\.\."} - MAY_INCLUDE[folder]
    assert lines_with(re.compile(rf'#\s*include\s*["<]({"|".join(others)})/'), sources(folder)) == []


def test_the_core_has_no_io_and_no_clock():
    product = [path for path in sources("core") if not path.name.endswith(("_test.cc", "testing.hh"))]
    assert lines_with(IO_OR_CLOCK, product) == []
    assert lines_with(IO_OR_CLOCK, sources("runtime")) != []


def test_the_builtin_engine_knows_no_protocol():
    assert lines_with(PROTOCOLS, sources("runtime")) == []
    assert lines_with(PROTOCOLS, sources("elements")) != []
