"""Finds p4c and bmv2, and compiles the pipeline once for each state of its sources."""

import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from passgate.dataplane.engines import MissingEngineError
from passgate.dataplane.p4.program import MAIN
from passgate.errors import UserError


@dataclass(frozen=True)
class Pipeline:
    """A compiled program."""

    json: Path
    p4info: Path


def find_p4c() -> Path:
    return _find("p4c", "PASSGATE_P4C", "https://github.com/p4lang/p4c#getting-started")


def find_bmv2() -> Path:
    page = "https://github.com/p4lang/behavioral-model/tree/main/targets/simple_switch_grpc"
    return _find("simple_switch_grpc", "PASSGATE_BMV2", page)


def version(tool: Path) -> str:
    """What the tool says of itself, on one line."""
    answer = subprocess.run([tool, "--version"], capture_output=True, text=True, check=False)
    return " ".join((answer.stdout or answer.stderr).split())


def compiled(main: Path = MAIN, *, afresh: bool = False) -> Pipeline:
    """The program from the user's cache. Only compiling it needs p4c, and a warning counts as an error."""
    directory = _cache() / _fingerprint(main)
    pipeline = Pipeline(directory / f"{main.stem}.json", directory / f"{main.stem}.p4info.txtpb")
    if afresh or not (pipeline.json.exists() and pipeline.p4info.exists()):
        p4c = find_p4c()
        print(f"Compiling {main.name}, which can take a minute", file=sys.stderr)
        try:
            directory.mkdir(parents=True, exist_ok=True)
            # Each file appears whole, so runs that start together can share the cache.
            with TemporaryDirectory(dir=directory) as scratch:
                made = Pipeline(Path(scratch, pipeline.json.name), Path(scratch, pipeline.p4info.name))
                _run_compiler(p4c, main, made)
                made.p4info.replace(pipeline.p4info)
                made.json.replace(pipeline.json)
        except OSError as error:
            raise UserError(f"cannot compile {main.name} into {directory}: {error.strerror}") from None
    return pipeline


def _find(name: str, variable: str, page: str) -> Path:
    if chosen := os.environ.get(variable):
        if found := shutil.which(chosen):
            return Path(found).absolute()
        raise UserError(f"{variable} is {chosen}, which is not a program")
    if found := shutil.which(name):
        return Path(found).absolute()
    raise MissingEngineError(f"{name} is not on PATH, and {variable} is not set; to install it, see {page}")


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "passgate" / "p4"


def _fingerprint(main: Path) -> str:
    digest = hashlib.sha256(main.name.encode())
    for source in sorted(filter(Path.is_file, main.parent.glob("*.p4"))):
        digest.update(hashlib.sha256(source.name.encode() + b"\0" + source.read_bytes()).digest())
    return digest.hexdigest()[:16]


def _run_compiler(p4c: Path, main: Path, made: Pipeline) -> None:
    # The driver takes a directory, and its back end, which some installations have alone, takes a file.
    output = made.json if p4c.name == "p4c-bm2-ss" else made.json.parent
    command: list[str | Path] = [p4c, "--target", "bmv2", "--arch", "v1model", "--Werror"]
    command += ["--p4runtime-files", made.p4info, "-o", output, main.name]
    result = subprocess.run(command, cwd=main.parent, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        lines = (result.stderr + result.stdout).strip().splitlines() or [f"exit status {result.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[0])
        raise UserError(f"{version(p4c) or p4c} cannot compile {main.name}: {cause}")
