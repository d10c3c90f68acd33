import pytest

from support.engines import ENGINES, engine_or_skip


@pytest.fixture(params=ENGINES)
def engine(request):
    return engine_or_skip(request.param)


@pytest.fixture(autouse=True)
def in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
