"""Agreement of pyproject.toml and the Makefile with .python-version."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()

needs_make = pytest.mark.skipif(shutil.which("make") is None, reason="needs make")


def test_pyproject_requires_the_version_in_python_version():
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert re.fullmatch(r"3\.\d+", PYTHON_VERSION)
    assert pyproject["project"]["requires-python"] == f">={PYTHON_VERSION}"
    classifier = f"Programming Language :: Python :: {PYTHON_VERSION}"
    assert classifier in pyproject["project"]["classifiers"]
    # Without these settings, Ruff follows `requires-python` and mypy its own interpreter.
    assert "target-version" not in pyproject["tool"]["ruff"]
    assert "python_version" not in pyproject["tool"]["mypy"]


def run_failing_make(*variables):
    result = subprocess.run(["make", "demo", *variables], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode != 0
    return result.stderr


@needs_make
def test_make_explains_how_to_install_a_missing_python(tmp_path):
    stderr = run_failing_make(f"VENV={tmp_path}/venv", f"PYTHON={tmp_path}/python")
    assert f"uv python install {PYTHON_VERSION}" in stderr
    assert not list(tmp_path.iterdir())


@needs_make
def test_make_reports_an_environment_without_the_required_python(tmp_path):
    for name in ("pyvenv.cfg", ".base"):
        (tmp_path / name).touch()
    assert f"rm -r {tmp_path}" in run_failing_make(f"VENV={tmp_path}")
