import pytest

from support.engines import engine_or_skip


@pytest.fixture
def builtin():
    return engine_or_skip("builtin")


@pytest.fixture(autouse=True)
def in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
