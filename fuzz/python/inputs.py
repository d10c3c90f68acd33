"""Where seeds come from, and the forms in which a parser is given its input."""

import importlib
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fuzz.targets import ROOT

_scratch = TemporaryDirectory(prefix="passgate-fuzz-")
SCRATCH = Path(_scratch.name)
_BETWEEN = b"\xde\xad"


def samples(*patterns: str) -> list[bytes]:
    """The repository's files. Every pattern must match, so that a moved sample is noticed."""
    found = {pattern: sorted(ROOT.glob(pattern)) for pattern in patterns}
    assert all(found.values()), f"a sample is missing: {found}"
    return [path.read_bytes() for paths in found.values() for path in paths]


def from_tests(module: str) -> Any:
    if (tests := str(ROOT / "tests")) not in sys.path:
        sys.path.append(tests)
    return importlib.import_module(module)


def file_of(data: bytes, name: str = "input") -> Path:
    """A private file, in a private directory."""
    path = SCRATCH / name
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.unlink(missing_ok=True)
    path.touch(0o600)
    path.write_bytes(data)
    return path


def word_of(data: bytes) -> str:
    """As a command line would bring it."""
    return os.fsdecode(data.replace(b"\0", b""))


def joined(*messages: bytes) -> bytes:
    return _BETWEEN.join(messages)


def parts(data: bytes) -> list[bytes]:
    """Undoes `joined`, for a parser that takes several messages."""
    return data.split(_BETWEEN, 7)
