"""What users' scripts and configs can name: commands, elements, bundled files and the Python API.

surface.txt is the frozen list. To add what is new, run in tests/: python -m compat.surface
That finds the Python names that the manual and examples/ import. Write in others, such as methods, by hand.
"""

import contextlib
import pkgutil
import re
import tempfile
from pathlib import Path

from passgate.bundle import CONFIGS, TOPOLOGIES
from passgate.dataplane.controlsocket import HandlerError, NoHandlerError
from passgate.dataplane.engines import find_engine
from passgate.errors import UserError
from passgate.lab.experiments import experiment_names
from support.commands import COMMANDS
from support.workbench import running, write_config

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SNAPSHOT = HERE / "surface.txt"
ELEMENTS = (HERE / "elements.click").read_text()
SOURCES = "".join(path.read_text() for path in (ROOT / "elements").glob("*.[ch][ch]"))


def frozen():
    lines = (line.partition(":") for line in SNAPSHOT.read_text().splitlines() if not line.startswith("#"))
    return {subject: set(words.split()) for subject, _, words in lines}


def commands():
    """An argument goes by its place, as <1>. Whatever may be left out is in brackets."""

    def words(command):
        places = [each for each in command.params if each.param_type_name == "argument"]
        for each in command.params:
            names = [f"<{places.index(each) + 1}>"] if each in places else each.opts + each.secondary_opts
            yield from (name if each.required else f"[{name}]" for name in names)

    return {name: set(words(command)) for name, command in COMMANDS.items()}


def bundled():
    configs = {
        f"config {path.name}": set(re.findall(r"^elementclass (\w+)", path.read_text(), re.MULTILINE))
        for path in CONFIGS.glob("*.click")
    }
    topologies = {path.stem for path in TOPOLOGIES.glob("*.toml")}
    return configs | {"topologies": topologies, "experiments": set(experiment_names())}


def imported():
    """What the manual and the examples import."""
    found = {}
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")):
        for module, names in re.findall(r"from (passgate[\w.]*) import (\([^)]*|.*)", path.read_text()):
            found.setdefault(f"python {module}", set()).update(re.findall(r"(?:^|[(,])\s*(\w+)", names))
    return found


def python(candidates):
    """Which of the names, given by module or class, are there."""

    def exists(name):
        try:
            pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            return False
        return True

    return {
        subject: {each for each in names if exists(f"{subject.split()[1]}.{each}")}
        for subject, names in candidates.items()
        if subject.startswith("python ")
    }


def elements(candidates):
    """Asks the builtin engine which of `candidates(subject)` it knows. Writes in the current directory."""
    Path("ca.pub").write_text(f"passgate-cll-authority 1 {'01' * 32}\n")
    Path("host.key").touch(0o600)
    Path("host.key").write_text(f"passgate-cll-key 1 {'02' * 32}\n")
    engine = find_engine("builtin")
    found = {}
    with running(engine, ELEMENTS) as (_, control):
        for name in re.findall(r":: (\w+)\(", ELEMENTS):
            subject = f"element {name}"
            assert not _takes(engine, name, "NONSENSE"), name
            found[subject] = {each for each in candidates(subject) if _takes(engine, name, each)}
            for verb in ("read", "write"):
                call, handlers = getattr(control, verb), candidates(f"{subject} {verb}")
                found[f"{subject} {verb}"] = {each for each in handlers if _exists(call, f"my{name}.{each}")}
    return found


def _takes(engine, name, keyword):
    """Any complaint about the value shows that the keyword was read."""
    line = next(line for line in ELEMENTS.splitlines() if f":: {name}(" in line)
    probe = re.sub(r"\((.*)\)", lambda given: f"({given[1]}{', ' * bool(given[1])}{keyword} ?)", line)
    config = write_config("require(passgate);\n" + _with_what_it_names(probe), "probe.click")
    try:
        engine.check(config)
    except UserError as error:
        return f" {keyword}: unknown argument" not in str(error)
    return True


def _with_what_it_names(line):
    named = re.search(r"\((my\w+)", line)
    if not named:
        return line
    declaration = next(other for other in ELEMENTS.splitlines() if f"{named[1]} ::" in other)
    return f"{_with_what_it_names(declaration)}\n{line}"


def _exists(call, handler):
    try:
        call(handler)
    except HandlerError as error:
        return not isinstance(error, NoHandlerError) and not str(error).endswith("-only")
    return True


def _quoted_in_the_sources(subject):
    is_handler = subject.endswith((" read", " write"))
    return set(re.findall(r'"([a-z][a-z_0-9]*)"' if is_handler else r'"([A-Z][A-Z_0-9]+)"', SOURCES))


def grow():
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        today = commands() | elements(_quoted_in_the_sources) | bundled() | imported()
    surface = frozen()
    for subject, words in today.items():
        if words or not subject.endswith((" read", " write")):
            surface.setdefault(subject, set()).update(words)
    lines = [" ".join([f"{subject}:", *sorted(words)]) for subject, words in sorted(surface.items())]
    SNAPSHOT.write_text("\n".join(["# This list may only grow. See surface.py.", *lines, ""]))


if __name__ == "__main__":
    grow()
