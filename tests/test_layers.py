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
MAY_INCLUDE = {"core": {"core"}, "runtime": {"runtime"}, "elements": {"elements", "core"}}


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


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_includes_run_one_way(folder):
    text = "".join(path.read_text() for path in (ROOT / folder).rglob("*") if path.suffix in (".cc", ".hh"))
    assert set(re.findall(r'^#include "(\w+)/', text, re.MULTILINE)) <= MAY_INCLUDE[folder]
    assert folder != "core" or "#include <click/" not in text
