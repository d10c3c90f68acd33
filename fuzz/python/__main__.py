"""`python -m fuzz.python NAME ARGUMENTS` is NAME_fuzz.py as a libFuzzer program."""

import sys

import atheris

from fuzz.python.parsers import load

with atheris.instrument_imports(include=["passgate"]):
    parsers = load(sys.argv[1])
atheris.Setup(sys.argv[1:], parsers.feed)
atheris.Fuzz()
