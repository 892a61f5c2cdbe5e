"""Settings shared by the tests in tests/ and the doctests in src/."""

import os
import tempfile

import pytest

# Most of the suite's time is compilation. The xdist workers and the commands that tests start
# inherit these variables, and so share one cache that lasts for the session.
_CACHE_DIRECTORY = tempfile.TemporaryDirectory(prefix="brenier-tests-")
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", _CACHE_DIRECTORY.name)
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
# With one worker on each core, more BLAS or OpenMP threads only compete.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# POT imports every array library that it finds, which takes seconds.
for backend in ("PYTORCH", "JAX"):
    os.environ.setdefault(f"POT_BACKEND_DISABLE_{backend}", "1")


def pytest_unconfigure():
    _CACHE_DIRECTORY.cleanup()


@pytest.fixture(scope="session")
def standard_normal_model():
    """Return the Gaussian baseline of rows with mean 0 and the identity as their covariance."""
    import numpy as np

    import brenier

    rows = np.random.default_rng(0).normal(size=(40, 2))
    rows = np.linalg.qr(rows - rows.mean(axis=0)).Q * np.sqrt(len(rows) - 1)
    return brenier.fit(rows)


@pytest.fixture(autouse=True)
def set_up_doctest(request):
    """Run each doctest in a temporary directory, with the `model` that `Model`'s docs describe."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("doctest_namespace")["model"] = request.getfixturevalue(
            "standard_normal_model"
        )
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
