"""The compilation cache of the `brenier` process."""

import os
import subprocess
import sys

import pytest

MAX_CACHE_BYTES = 20_000
PROGRAM = f"""
import sys
from brenier.cli import process
process.MAX_COMPILATION_CACHE_BYTES = {MAX_CACHE_BYTES}
process.configure_process()
import jax, numpy
for length in range(int(sys.argv[1])):
    jax.numpy.sin(numpy.ones(length + 1))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs XDG_CACHE_HOME")


def compile_functions(function_count):
    environment = {name: value for name, value in os.environ.items() if "JAX_" not in name}
    command = [sys.executable, "-c", PROGRAM, str(function_count)]
    return subprocess.run(command, env=environment, capture_output=True, check=True).stderr


def test_compilation_cache_evicts_entries_past_its_size_limit(tmp_path):
    assert compile_functions(20) == b""
    sizes = [path.stat().st_size for path in tmp_path.glob("cache/brenier/compiled/*-cache")]
    assert 0 < len(sizes) < 20
    assert sum(sizes) <= MAX_CACHE_BYTES


def test_truncated_cache_entry_is_replaced_without_a_warning(tmp_path):
    compile_functions(1)
    (entry_path,) = tmp_path.glob("cache/brenier/compiled/*-cache")
    entry_path.write_bytes(entry_path.read_bytes()[:100])
    assert compile_functions(1) == b""
    assert entry_path.stat().st_size > 100
