"""`python -m fuzz.python NAME ARGUMENTS` is NAME_fuzz.py as a libFuzzer program."""

import logging
import sys
import warnings
from random import Random

import atheris

from fuzz.python.mutation import with_odd_value


def mutate(data: bytes, longest: int, seed: int) -> bytes:
    text = with_odd_value(Random(seed), data) if seed % 3 == 0 else None
    return text if text and len(text) <= longest else atheris.Mutate(data, longest)


with atheris.instrument_imports(include=["passgate"]):
    from fuzz.python.parsers import load

    parsers = load(sys.argv[1])
logging.disable()
warnings.simplefilter("ignore")
atheris.Setup([sys.argv[1], "-max_len=8192", *sys.argv[2:]], parsers.feed, custom_mutator=mutate)
atheris.Fuzz()
