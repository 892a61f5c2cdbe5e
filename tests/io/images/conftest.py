import dataclasses
from types import SimpleNamespace

import pytest

from brenier.io.images import registry


@pytest.fixture(autouse=True)
def isolate_from_network_and_cache(tmp_path, monkeypatch):
    """Replace the mirrors, the cache directory and BRENIER_DATA, and skip the retry delays."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BRENIER_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache" / name)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    for name, dataset in registry.DATASETS.items():
        unreachable_dataset = dataclasses.replace(dataset, mirrors=("none://",))
        monkeypatch.setitem(registry.DATASETS, name, unreachable_dataset)


@pytest.fixture
def logged_warnings(monkeypatch):
    messages = []
    for module in ("directories", "downloads", "named_datasets", "raster_files", "writing"):
        monkeypatch.setattr(f"brenier.io.images.{module}.log_warning", messages.append)
    return messages
