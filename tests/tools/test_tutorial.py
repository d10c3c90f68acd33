"""Follows docs/tutorial.md in a copy of the sources, so that the page cannot rot.

Only the new element and what counts its reasons are compiled, with the build's flags. The build has the rest.
"""

import re
import runpy
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import pytest

from passgate.dataplane.engines import Engine
from support.engines import ENGINES, engine_or_skip

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/release"
BLOCK = re.compile(r"^`(\S+)`:\n\n```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SOURCES = ("elements/bogonfilter.cc", "elements/frameelement.cc", "core/tally.cc")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    tree = tmp_path_factory.mktemp("tutorial")
    for folder in ("core", "elements"):
        shutil.copytree(ROOT / folder, tree / folder)
    for name, language, text in BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if language == "diff":
            old, new = ("\n".join(it[1:] for it in text.splitlines() if it[0] != sign) for sign in "+-")
            text = (ROOT / name).read_text()
            assert text.count(old) == 1, f"the change to {name} no longer applies"
            text = text.replace(old, new)
        else:
            assert not (ROOT / name).exists(), "the example is not part of the product"
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    return tree


def build(tree, target, like, sources, output):
    """Links `target` anew, with `sources` in place of all its objects from the folder of `like`."""
    listed = subprocess.run(
        ["ninja", "-t", "commands", target], cwd=BUILD, capture_output=True, text=True, check=True
    )
    commands = listed.stdout.splitlines()
    words = shlex.split(next(line for line in commands if line.endswith(str(ROOT / like))))
    compiler = list(takewhile(lambda word: not word.startswith("-"), words))  # with any launcher
    flags = words[len(compiler) :]
    folder = flags[flags.index("-o") + 1].partition(".dir/")[0]
    flags = [f"-I{tree}", *flags[: flags.index("-MD")], "-O0"]
    objects = [f"{output}.{number}.o" for number in range(len(sources))]
    for source, made in zip(sources, objects, strict=True):
        subprocess.run([*compiler, *flags, "-c", tree / source, "-o", made], cwd=BUILD, check=True)

    link = shlex.split(next(part for line in commands[::-1] for part in line.split("&&") if " -o " in part))
    link[link.index("-o") + 1] = output
    ours = [it for it in link[1:] if not re.match(rf"{folder}\.dir/(?!__/)|-Wl,--dependency-file", str(it))]
    subprocess.run([link[0], *objects, *ours], cwd=BUILD, check=True)
    return output


def test_the_reason_and_the_unit_test(tree):
    assert runpy.run_path(tree / "controller/passgate/wire/verdicts.py")["VERDICTS"]["bogon"] == "dropped"
    binary = build(tree, "core_tests", "core/net/address_test.cc", ["core/net/bogons_test.cc"], tree / "unit")
    assert "[  PASSED  ] 2 tests." in subprocess.run([binary], capture_output=True, text=True).stdout


@dataclass(frozen=True)
class EngineWithPackage(Engine):
    directory: Path

    def environment(self, config=None):
        return {"CLICKPATH": f"{self.directory}:"}


@pytest.mark.parametrize("engine", ENGINES)
def test_the_element_passes_the_page_s_test(tree, tmp_path, engine):
    binary = engine_or_skip(engine).binary
    if engine == "builtin":
        binary = build(tree, "passgate-engine", SOURCES[1], SOURCES, tmp_path / "engine")
    else:
        build(tree, f"passgate_{engine}", SOURCES[1], SOURCES, tmp_path / "passgate.uo")
    test = runpy.run_path(tree / "tests/elements/test_bogons.py")["test_only_bogons_are_dropped"]
    test.__globals__.update(
        CONFIGS=tree / "configs", engine_or_skip=lambda name: EngineWithPackage(name, binary, tmp_path)
    )
    test(engine, tmp_path)
