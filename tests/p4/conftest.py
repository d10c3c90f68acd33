import pytest

from passgate.dataplane.engines import MissingEngineError
from passgate.dataplane.p4.switch import private_switch
from passgate.dataplane.p4.tools import compiled, find_bmv2, find_p4c


@pytest.fixture(scope="session")
def pipeline():
    """Only a missing tool skips, and a pipeline in the cache does not excuse p4c."""
    try:
        find_p4c(), find_bmv2()
    except MissingEngineError as error:
        pytest.skip(str(error))
    return compiled()


@pytest.fixture(scope="module")
def running_switch(pipeline):
    with private_switch(pipeline) as client:
        yield client


@pytest.fixture
def switch(running_switch):
    """With empty tables and registers."""
    running_switch.install()
    return running_switch
