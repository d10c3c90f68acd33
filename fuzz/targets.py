"""Finds the targets, builds the native ones, and puts their seeds in their corpora."""

import hashlib
import importlib
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
BUILD = ROOT / "build" / "fuzz"
_NATIVE, _PYTHON = ROOT / "fuzz" / "native", ROOT / "fuzz" / "python"


@dataclass(frozen=True)
class Target:
    name: str
    command: tuple[str, ...]  # takes libFuzzer's arguments
    directory: Path  # of its corpus, its findings and its log
    dictionary: Path | None = None

    @property
    def corpus(self) -> Path:
        return self.directory / "corpus"

    @property
    def log(self) -> Path:
        return self.directory / "log"


def native_names() -> list[str]:
    return _names(_NATIVE, "_fuzz.cc")


def python_names() -> list[str]:
    return _names(_PYTHON, "_fuzz.py")


def find() -> dict[str, Target]:
    targets = [
        _target(name, _NATIVE / f"{name}.dict", str(BUILD / "fuzz" / "native" / f"{name}_fuzz"))
        for name in native_names()
    ] + [
        _target(f"py_{name}", _PYTHON / f"{name}.dict", sys.executable, "-m", "fuzz.python", name)
        for name in python_names()
    ]
    return {target.name: target for target in targets}


def build(targets: Iterable[Target]) -> None:
    """Raises CalledProcessError."""
    if programs := [f"{target.name}_fuzz" for target in targets if target.name in native_names()]:
        options = ["-DPASSGATE_FUZZ=ON", "-DCMAKE_CXX_COMPILER=clang++", "--log-level=WARNING"]
        subprocess.run(["cmake", "-S", ROOT, "-B", BUILD, "-G", "Ninja", *options], check=True)
        subprocess.run(["cmake", "--build", BUILD, "--target", *programs], check=True)


def seeds(target: Target) -> Iterable[bytes]:
    if target.name in native_names():
        return list(importlib.import_module("fuzz.native.seeds").seeds(target.name))
    from fuzz.python.parsers import load

    return load(target.name.removeprefix("py_")).seeds()


def sow(target: Target, inputs: Iterable[bytes]) -> None:
    """Adds to what earlier runs have found, under the names that libFuzzer would give."""
    target.corpus.mkdir(parents=True, exist_ok=True)
    for seed in inputs:
        (target.corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def _names(directory: Path, ending: str) -> list[str]:
    return sorted(path.name.removesuffix(ending) for path in directory.glob(f"*{ending}"))


def _target(name: str, dictionary: Path, *command: str) -> Target:
    return Target(name, command, BUILD / "runs" / name, dictionary if dictionary.exists() else None)
