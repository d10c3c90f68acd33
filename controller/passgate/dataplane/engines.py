"""Finds the engines that load Click configs, and runs a config on one."""

import hashlib
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from passgate.bundle import BUNDLE, CONFIGS, build_command
from passgate.dataplane.engine_output import PLACE, config_lines, error_line, handler_values, lost_packets
from passgate.errors import UserError

__all__ = ["ENGINE_NAMES", "Engine", "MissingEngineError", "error_line", "find_engine", "quote"]

ENGINE_NAMES = ("builtin", "click", "fastclick")

_INSTALL_PAGES = {
    "click": "https://github.com/kohler/click/blob/master/INSTALL.md",
    "fastclick": "https://github.com/tbarbette/fastclick/blob/main/INSTALL.md",
}

_UNPLACED_MISTAKES = r"put \d+ connected to|in mixed context|no match for '|required package"
_SAME_MISTAKES_ON_BUILTIN = (
    r"put \d+ (connected to|leads to|unused|does not exist)| :: .*argument|not available"
)


class MissingEngineError(UserError):
    """The engine is not installed."""


class AddressInUseError(UserError):
    """Something is in the place of the config's ControlSocket."""


def quote(text: str | os.PathLike[str]) -> str:
    """Writes a path or any text as one Click argument, in which nothing is special."""
    escaped = re.sub(rb'[^ -~]|["$\\]', lambda byte: b"\\%03o" % ord(byte[0]), os.fsencode(text))
    return f'"{escaped.decode()}"'


@dataclass(frozen=True)
class Engine:
    """An installed engine. Variables are Click text: pass paths and lists through `quote`."""

    name: str
    binary: Path

    def version(self) -> str:
        if self.name == "builtin":
            return metadata.version("passgate")
        # Every engine has this handler, whereas some FastClick builds crash on --version.
        command = [str(self.binary), "-q", "-h", "version", "-e", "Idle -> Discard"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    def command(
        self, config: Path, variables: Mapping[str, str] = {}, handlers: Sequence[str] = ()
    ) -> list[str]:
        """The command that runs `config` and prints `handlers` at exit. It needs `environment`."""
        # Click never returns from reading a directory.
        if config.is_dir() or not config.exists():
            raise UserError(f"{config}: {'is a directory' if config.is_dir() else 'no such file'}")
        for name in variables:
            if not re.fullmatch(r"\w+", name, re.ASCII):
                raise UserError(f"'{name}' is not a variable name: use letters, digits and underscores")
        command = [str(self.binary), "-f", str(config)]
        command += [f"{name}={value}" for name, value in variables.items()]
        for handler in handlers:
            command += ["-h", handler]
        return command

    def environment(self, config: Path | None = None) -> dict[str, str]:
        """The variables to add to the engine's environment.

        Given the config, an edited library beside it comes before the bundled one of the same name.
        """
        beside = config and config.parent
        directories = [
            _package_directory(self.name),
            beside,
            *os.environ.get("CLICKPATH", "").split(":"),
            CONFIGS,
        ]
        # An empty entry stands for the directory of the requiring file, and ends Click's search.
        return {"CLICKPATH": "".join(f"{directory}:" for directory in directories if directory)}

    def check(self, config: Path, variables: Mapping[str, str] = {}) -> None:
        """Loads `config`, which opens its devices and files, and moves no packet."""
        self._finish([*self.command(config, variables), "-q"], config)

    def run(
        self, config: Path, variables: Mapping[str, str] = {}, handlers: Sequence[str] = ()
    ) -> dict[str, str]:
        """Runs `config` until it stops itself, and returns the handlers' last values."""
        return handler_values(self._finish(self.command(config, variables, handlers), config), handlers)

    def raise_for_failure(self, config: Path, status: int, stderr: str) -> None:
        """Raises a one-line UserError if a run that ended with this status and stderr has failed."""
        if status < 0:
            raise UserError(f"{config}: the {self.name} engine died: {signal.strsignal(-status)}")
        if status > 0:
            line = error_line(stderr, config)
            if line.endswith("Address already in use"):
                raise AddressInUseError(f"{line}; if no engine is running, a file is in its place: remove it")
            raise UserError(line if self.name == "builtin" else _with_place(line, config))
        if loss := lost_packets(stderr):
            raise UserError(loss)

    def _call(self, command: list[str], config: Path) -> subprocess.CompletedProcess[str]:
        environment = os.environ | self.environment(config)
        return subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")

    def _finish(self, command: list[str], config: Path) -> str:
        done = self._call(command, config)
        self.raise_for_failure(config, done.returncode, done.stderr)
        return done.stdout


def _with_place(line: str, config: Path) -> str:
    """Finds the line of a mistake for which Click names none, or only the end of the file."""
    if not re.search(_UNPLACED_MISTAKES, line):
        return line
    # The builtin engine is a subset, so it refuses these too, before it opens any file or device.
    builtin = find_engine("builtin")
    second_opinion = error_line(builtin._call([*builtin.command(config), "-q"], config).stderr, config)
    if re.search(_SAME_MISTAKES_ON_BUILTIN, second_opinion):
        return second_opinion
    if not PLACE.match(line) and (element := re.search(r"(\w+) :: ", line)):
        for number, text in enumerate(config_lines(config), 1):
            if re.search(rf"\b{element[1]}\s*::", text):
                return f"{config}:{number}:{line.removeprefix(f'{config}:')}"
    return line


def find_engine(name: str | None = None) -> Engine:
    """The engine of that name. Without a name: `click` where it is installed, else `builtin`."""
    if name is None:
        name = "click" if _find_upstream("click") else "builtin"
    if name not in ENGINE_NAMES:
        raise UserError(f"unknown engine '{name}': choose from {', '.join(ENGINE_NAMES)}")
    if name == "builtin":
        builtin = BUNDLE / "bin" / "passgate-engine"
        if not builtin.exists():
            raise UserError(f"the builtin engine is not built: run {build_command()}")
        return Engine(name, builtin)
    binary = _find_upstream(name)
    if not binary:
        raise MissingEngineError(
            f"the {name} engine is not installed: follow {_INSTALL_PAGES[name]}, "
            f"put its click on PATH or in {_variable(name)}, and run {build_command()}"
        )
    _check_package(name, binary)
    return Engine(name, binary)


def _variable(name: str) -> str:
    return f"PASSGATE_{name.upper()}"


def _package_directory(name: str) -> Path:
    return BUNDLE / "lib" / name


def _find_upstream(name: str) -> Path | None:
    """Follows the same rules as cmake/FindUpstream.cmake."""
    if given := os.environ.get(_variable(name)):
        binary = Path(given).resolve()
        if _flavour(binary) != name:
            raise UserError(
                f"{_variable(name)}={given} is not the bin/click of an installed {name} "
                f"with its headers: see {_INSTALL_PAGES[name]}"
            )
        return binary
    found = (shutil.which("click", path=directory) for directory in os.get_exec_path())
    binaries = (Path(binary).resolve() for binary in found if binary)
    return next((binary for binary in binaries if _flavour(binary) == name), None)


def _flavour(binary: Path) -> str | None:
    """Both upstreams name their program `click`, as do unrelated tools; the headers tell them apart."""
    headers = binary.parent.parent / "include" / "click"
    if not binary.is_file() or not (headers / "config.h").exists():
        return None
    return "fastclick" if (headers / "batchelement.hh").exists() else "click"


def _check_package(name: str, binary: Path) -> None:
    """Click loads any package, and crashes on one that was compiled for another build."""
    record = _package_directory(name) / "built-for.sha256"
    fix = f"run {_variable(name)}={binary} {build_command()}"
    if not record.exists():
        raise UserError(f"Passgate's elements are not built for {binary}: {fix}")
    with binary.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != record.read_text().split()[0]:
            raise UserError(f"Passgate's elements were built for another {name} than {binary}: {fix}")
