import subprocess

import pytest

from support.engines import ENGINES, engine_or_skip


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return engine_or_skip(request.param)


@pytest.fixture(scope="module")
def namespaces():
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make network namespaces")
