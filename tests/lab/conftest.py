"""Labs are slow to start, so tests share them. They live apart from any labs of the user's."""

import os
import shutil
import tempfile

import pytest

from passgate.lab import rundir
from passgate.lab.launch import end_lab


@pytest.fixture(scope="package", autouse=True)
def lab_root():
    # Not tmp_path: its names are too long for UNIX sockets.
    root = tempfile.mkdtemp(prefix="pg-", dir="/tmp")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(rundir.ROOT_VARIABLE, root)
        patch.setenv("PATH", os.environ["PATH"] + ":/usr/sbin:/sbin")
        yield root
        for directory in rundir.living():
            end_lab(directory)
    shutil.rmtree(root)
