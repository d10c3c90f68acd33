"""The quick part of what `make test-install` checks."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_what_the_package_imports_is_a_dependency():
    """The tests' own environment has more, and would hide a missing one."""
    requirements = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["dask"]]
    declared = {re.match(r"[\w-]+", each)[0] for each in requirements}
    text = "\n".join(path.read_text() for path in (ROOT / "controller").rglob("*.py"))
    found = re.findall(
        r"^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?(?: +#.*)?$)", text, re.MULTILINE
    )
    modules = {first or second for first, second in found} - sys.stdlib_module_names - {"passgate"}
    assert "mininet" in modules
    providers = packages_distributions()
    undeclared = [
        module for module in modules if not declared & {each.replace("_", "-") for each in providers[module]}
    ]
    assert undeclared == []
