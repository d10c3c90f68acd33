"""`python -m fuzz.python NAME ARGUMENTS` is NAME_fuzz.py as a libFuzzer program, under ASan's runtime."""

import logging
import os
import sys
import warnings
from pathlib import Path
from random import Random

import atheris

from fuzz.python.mutation import with_odd_value


def restart_under_asan() -> None:
    """With Python's own allocator, ASan would not know where an object ends. Python frees little at exit."""
    runtime = Path(atheris.path(), "asan_with_fuzzer.so")
    # The runtime has libFuzzer in it, which finds a second mutator only if that is loaded as early.
    [mutator] = Path(atheris.__file__).parent.glob("custom_mutator.*.so")
    if os.environ.pop("LD_PRELOAD", "") != (preload := f"{runtime}:{mutator}"):
        options = "detect_leaks=0:malloc_context_size=0"  # the interpreter's stacks would pile up
        settings = {"LD_PRELOAD": preload, "PYTHONMALLOC": "malloc", "ASAN_OPTIONS": options}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | settings)


def mutate(data: bytes, longest: int, seed: int) -> bytes:
    text = with_odd_value(Random(seed), data) if seed % 3 == 0 else None
    return text if text and len(text) <= longest else atheris.Mutate(data, longest)


restart_under_asan()
with atheris.instrument_imports(include=["passgate"]):
    from fuzz.python.parsers import load

    parsers = load(sys.argv[1])
logging.disable()
warnings.simplefilter("ignore")
atheris.Setup([sys.argv[1], "-max_len=8192", *sys.argv[2:]], parsers.feed, custom_mutator=mutate)
atheris.Fuzz()
