"""Runs a test on every engine: parametrize it with ENGINES, and call engine_or_skip."""

import pytest

from passgate.dataplane.engines import ENGINE_NAMES, MissingEngineError, find_engine

ENGINES = [
    pytest.param(name, marks=() if name == "builtin" else pytest.mark.upstream) for name in ENGINE_NAMES
]


def engine_or_skip(name):
    """Only a missing engine skips; one that is installed but unusable fails the test."""
    try:
        return find_engine(name)
    except MissingEngineError as error:
        pytest.skip(str(error))
