"""Loads a TOML file into a pydantic model. A mistake becomes one line: file, line, place and cause."""

import bisect
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from passgate.errors import UserError
from passgate.inputs import read_bytes

MAX_BYTES = 4 << 20
_MAX_SEARCHED_BYTES = MAX_BYTES  # parsed again to find the line of a mistake
# tomllib takes memory by the square of a dotted key's parts.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^[ \t]*+\[{{0,2}}|[{{,])(?:{_KEY_PART}\.){{64}}", re.MULTILINE)

Place = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


class Table(BaseModel):
    """A TOML table. A misspelt key is an error, not a setting that silently does nothing."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Mistake(ValueError):
    """Raised by a validator to point below the value that it validates: `Mistake(cause, "link", 2)`."""

    def __init__(self, cause: str, *place: str | int) -> None:
        super().__init__(cause)
        self.place = place


def load(path: Path, model: type[Model]) -> Model:
    """Validators find the file's directory in their context, under "directory"."""
    try:
        text = read_bytes(path, MAX_BYTES).decode("utf-8-sig").replace("\r\n", "\n")
        if _DEEP_KEY.search(text):
            raise RecursionError
        document = tomllib.loads(text)
    except RecursionError:
        raise UserError(f"{path}: its keys or values are nested too deeply") from None
    except ValueError as error:
        raise UserError(f"{path}: not valid TOML: {error}") from None
    try:
        return model.model_validate(document, context={"directory": path.absolute().parent})
    except ValidationError as error:
        place, cause = explain(error, document)
        where = f"{path}:{line}" if (line := _line_of(text, _existing(document, place))) else str(path)
        raise UserError(": ".join(filter(None, [where, format_place(place), cause]))) from None


def explain(error: ValidationError, document: Any) -> tuple[Place, str]:
    """The place and cause of the one problem that is most worth telling. The input is never quoted."""
    # Another version explains every other problem, and a misspelt key explains a missing one.
    problem = min(error.errors(), key=lambda p: (p["loc"] != ("version",), p["type"] != "extra_forbidden"))
    raised = problem.get("ctx", {}).get("error")
    place = _existing(document, problem["loc"])
    if problem["type"] == "missing":
        return (*place, problem["loc"][-1]), "is required"
    if problem["type"] == "extra_forbidden":
        return place, "unknown key"
    if problem["type"] == "tuple_type":
        return place, "must be a list, in square brackets"
    if isinstance(raised, Mistake):
        return place + raised.place, str(raised)
    if isinstance(raised, ValueError):
        return place, str(raised)
    return place, problem["msg"][0].lower() + problem["msg"][1:]


def format_place(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip(".")


def _existing(node: Any, place: Place) -> Place:
    """The steps that the document has. Pydantic adds others, such as the members of a union."""
    found = []
    for step in place:
        if step in (node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()):
            node = node[step]
            found.append(step)
    return tuple(found)


def _line_of(text: str, place: Place) -> int | None:
    """Where the statement that defines `place` starts, unless that takes too long to find.

    tomllib keeps no positions, so this finds the shortest beginning of the file that has the place.
    """
    lines = [line + "\n" for line in text.split("\n")]
    searched = 0

    def defined_within(count: int) -> bool:
        nonlocal searched
        for end in range(count, len(lines) + 1):
            beginning = "".join(lines[:end])
            if (searched := searched + len(beginning)) > _MAX_SEARCHED_BYTES:
                break
            try:
                return _existing(tomllib.loads(beginning), place) == place
            except tomllib.TOMLDecodeError:
                continue  # cut inside a value of several lines
        return True

    line = bisect.bisect_left(range(len(lines) + 1), True, key=defined_within)
    return line if line and searched <= _MAX_SEARCHED_BYTES else None
