import pytest

from support.engines import ENGINES, engine_or_skip


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return engine_or_skip(request.param)
