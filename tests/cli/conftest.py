import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch):
    """Run each test in a directory with a.csv and b.csv, which differ by a shift of (5, 5)."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    rng = np.random.default_rng(0)
    for name, shift in (("a.csv", 0), ("b.csv", 5)):
        frame = pd.DataFrame(rng.gamma(2, size=(45, 2)) + shift, columns=["x", "y z"])
        frame.assign(id=[f"r{i:03}" for i in range(45)]).to_csv(name, sep=";", index=False)
