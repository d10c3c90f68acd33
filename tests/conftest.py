"""The rules for skipping: in CI only a missing upstream tool excuses a test, and on request not even that."""

import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--require-upstream", action="store_true", help="fail where an upstream tool is missing")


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
