import pytest

from brenier.io import limits


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def set_chunk_value_count(monkeypatch):
    return lambda count: monkeypatch.setattr(limits, "CHUNK_VALUE_COUNT", count)
