"""The rules for skipping and for property tests, and the fixture that gives each engine in turn.

A test marked `lab` is skipped where labs cannot run. In CI only a missing upstream tool excuses a test, and
on request not even that.
"""

import functools
import os

import pytest
from hypothesis import HealthCheck, settings

from passgate.errors import UserError
from passgate.lab import machine
from support.engines import ENGINES, engine_or_skip

# Every run tries the same examples, however slow the machine is.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-upstream", action="store_true", help="fail where an upstream tool is missing")


@pytest.fixture(params=ENGINES)
def engine(request):
    return engine_or_skip(request.param)


@functools.cache
def lack_of_lab_support():
    try:
        machine.require_lab_support()
    except UserError as error:
        return str(error)
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("lab") and lack_of_lab_support():
        pytest.skip(lack_of_lab_support())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if item.get_closest_marker("upstream"):
        may_skip = not item.config.getoption("--require-upstream")
    else:
        may_skip = not os.environ.get("CI")
    if report.skipped and not may_skip:
        report.outcome = "failed"
        report.longrepr = f"this test may not be skipped here: {report.longrepr}"
    return report
