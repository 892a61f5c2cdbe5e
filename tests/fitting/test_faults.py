"""Signals, failed writes, size limits and malformed model files."""

import copy
import json
import os
import random
import signal
import struct
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import brenier
from brenier import BrenierError
from brenier.generators import build_convex_potential
from brenier.objectives import MMD
from brenier.presets import FitConfig
from brenier.storage.container import MODEL_FILE, compute_checksum, read_container
from brenier.training import TrainingConfig, checkpoint

requires_posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")

ROWS = np.random.default_rng(0).exponential(size=(1000, 1))
FIXTURE_DIRECTORY = Path(__file__).parents[1] / "models"
SMALL_CONFIG = FitConfig(
    MMD(),
    partial(build_convex_potential, depth=0, logsumexp_count=1, component_count=4),
    TrainingConfig(100, 32, learning_rate=0.03, validation_count=2),
    use_validation_and_fallback=True,
)
fit_small_model = partial(brenier.fit, ROWS, preset=SMALL_CONFIG, coordinates="raw")


@requires_posix
@pytest.mark.parametrize("interrupted_chunk", [1, 6])  # Before the first validation; in the refit.
def test_no_training_or_compilation_after_sigint(interrupted_chunk, caplog):
    """Only training chunks and compilations are slow, so count those instead of measuring time."""
    chunk_steps, compile_events = [], []

    def record_compile_event(event, *_, **__):
        if len(chunk_steps) == interrupted_chunk and "compile" in event:
            compile_events.append(event)

    def interrupt_training(run):
        chunk_steps.append(run.step)
        if len(chunk_steps) == interrupted_chunk:
            signal.raise_signal(signal.SIGINT)

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    jax.monitoring.register_event_duration_secs_listener(record_compile_event)
    try:
        model = fit_small_model(progress=interrupt_training)
    finally:
        jax.monitoring.unregister_event_duration_listener(record_compile_event)
        signal.signal(signal.SIGINT, previous_handler)
    assert (model.record["stopped"], len(chunk_steps), compile_events) == (
        "interrupted",
        interrupted_chunk,
        [],
    )
    assert "keeping the best model so far" in caplog.text


def test_overflowing_learning_rate_raises_and_writes_no_checkpoint(tmp_path):
    with pytest.raises(BrenierError, match="The loss is not finite"):
        fit_small_model(learning_rate=1e30, checkpoint=tmp_path / "run")
    assert not list(tmp_path.iterdir())


@contextmanager
def limit_file_size(max_bytes):
    """Limit file sizes to `max_bytes`. Python ignores SIGXFSZ, so a larger write raises OSError."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@requires_posix
def test_failed_save_preserves_previous_model_file(tmp_path):
    path, model = tmp_path / "model", brenier.fit(ROWS[:20])
    brenier.fit(ROWS[:10]).save(path)
    previous_content = path.read_bytes()
    with pytest.raises(BrenierError, match="space left"), limit_file_size(500):
        model.save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], previous_content)


@requires_posix
def test_failed_checkpoint_write_preserves_previous_file_and_fit_continues(tmp_path, monkeypatch):
    path, warnings = tmp_path / "run", []

    def interrupt_training(run):
        raise KeyboardInterrupt

    uninterrupted_model = fit_small_model()
    fit_small_model(checkpoint=path, progress=interrupt_training)
    previous_content = path.read_bytes()
    monkeypatch.setattr(checkpoint, "MIN_CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "log_warning", warnings.append)
    with limit_file_size(500):
        model = fit_small_model(checkpoint=path)
    assert model.record["history"] == uninterrupted_model.record["history"]
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], previous_content)
    assert sum("space left" in message for message in warnings) == 1


@requires_posix
def test_process_killed_during_write_preserves_previous_file(tmp_path):
    program = """
import pathlib, resource, signal, numpy
from brenier.storage.container import MODEL_FILE, write_container
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
write_container(pathlib.Path("model"), {}, {"weights": numpy.zeros(1000)}, MODEL_FILE)
"""
    (tmp_path / "model").write_bytes(b"previous")
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode
    assert (tmp_path / "model").read_bytes() == b"previous"


@pytest.mark.parametrize(
    ("call", "shape", "message"),
    [
        (brenier.fit, (3, 4097), "limit of 4,096. Choose columns"),
        (brenier.fit, (3, 300, 300), "limit of 65,536. Shrink"),
        (partial(brenier.fit, objective="likelihood"), (9, 65), "64 columns; choose 'dual'"),
        (brenier.optimal_generator, (20_000, 2), "the limit is"),
    ],
)
def test_size_limit_errors_state_the_limit(call, shape, message):
    with pytest.raises(BrenierError, match=message):
        call(np.random.default_rng(0).random(shape))


@pytest.mark.parametrize(
    ("version", "tensor"),
    [
        ("2", {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}),
        ("2", {"dtype": "F32", "shape": [0, 2**63], "data_offsets": [0, 0]}),
        ("2", {"dtype": "F8_E4M3", "shape": [0], "data_offsets": [0, 0]}),
        ("9" * 5000, {"dtype": "F32", "shape": [0], "data_offsets": [0, 0]}),
    ],
    ids=["oversized_tensor", "oversized_empty_tensor", "unsupported_dtype", "oversized_version"],
)
def test_malformed_headers_are_rejected(tmp_path, version, tensor):
    header = json.dumps({"__metadata__": {"brenier_format": version}, "x": tensor}).encode()
    (tmp_path / "model").write_bytes(struct.pack("<Q", len(header)) + header)
    with pytest.raises(BrenierError):
        brenier.load(tmp_path / "model")


def write_unvalidated_file(path, text, arrays):
    from safetensors.numpy import save_file

    metadata = {
        "brenier_format": "3",
        "description": text,
        "sha256": compute_checksum(text, arrays),
    }
    save_file(arrays, path, metadata)


@pytest.mark.parametrize("text", ["", "[]", "{}", "null", "[" * 10**5], ids=len)
def test_invalid_description_with_valid_checksum_is_rejected(tmp_path, text):
    write_unvalidated_file(tmp_path / "model", text, {})
    with pytest.raises(BrenierError, match="is corrupt"):
        brenier.load(tmp_path / "model")


INVALID_VALUES = [
    None,
    True,
    -1,
    0,
    3,
    10**12,
    0.5,
    float("nan"),
    "",
    "cube",
    [],
    [[]],
    {},
    {"kind": "os"},
]
ARRAY_MUTATIONS = [
    lambda x: x.ravel()[:1].copy(),
    lambda x: x[None],
    lambda x: x.ravel()[:0],
    lambda x: np.array(1.0),
    lambda x: np.resize(x, [n + 1 for n in x.shape]),
    lambda x: np.full(x.shape, np.nan),
    lambda x: np.ones(x.shape, np.int8),
    lambda x: np.ones(x.shape, np.complex64),
]


def iterate_entries(node):
    """Yield each (container, key) pair in `node` recursively, without descending into history."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list) and key != "history":
            yield from iterate_entries(node[key])


def mutate_model_file(description, arrays, rng):
    description, arrays = copy.deepcopy(description), dict(arrays)
    entries = list(iterate_entries(description))
    (node, key), (other_node, other_key) = rng.choices(entries, k=2)
    if (choice := rng.random()) < 0.35:
        name = rng.choice(sorted(arrays))
        arrays[name] = rng.choice(ARRAY_MUTATIONS)(arrays[name])
    elif choice < 0.45:
        del node[key]
    else:
        node[key] = (
            rng.choice(INVALID_VALUES) if choice < 0.85 else copy.deepcopy(other_node[other_key])
        )
    return json.dumps(description), arrays


def create_model(model_type):
    rng = np.random.default_rng(0)
    if model_type == "table":
        table = pd.DataFrame({"x": rng.lognormal(size=49), "n": rng.poisson(0.7, 49) * 1.0})
        table = table.assign(twice=2 * table["x"], age=rng.random(49), c=rng.choice(["a", "b"], 49))
        return brenier.fit(table, given="age", coordinates="marginal")
    if model_type == "images":
        images = rng.integers(256, size=(40, 4, 4), dtype=np.uint8)
        return brenier.fit(images, steps=60, batch_size=8, objective="mmd")
    return brenier.load(FIXTURE_DIRECTORY / f"format1-{model_type}.brenier")


def check_model_is_usable(model, conditions):
    model.summary()
    rows = model.sample(2, 0, conditions)
    numerical_values = (
        pd.DataFrame(rows).infer_objects().select_dtypes("number") if conditions else rows
    )
    assert len(rows) == 2 and np.isfinite(np.asarray(numerical_values, float)).all()
    assert not np.isnan(model.log_prob(rows)).any()
    model.rank(rows)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("model_type", ["table", "images", "linear", "free"])
def test_fuzzed_files_with_valid_checksums_are_usable_or_rejected(tmp_path, model_type):
    path, rng, original = tmp_path / "model", random.Random(0), create_model(model_type)
    conditions = {"age": 0.5} if model_type == "table" else None
    original.save(path)
    brenier.load(path).sample(1, 0, conditions)
    description, arrays, _ = read_container(path, MODEL_FILE)
    rejected_count = 0
    for _ in range(120):
        write_unvalidated_file(path, *mutate_model_file(description, arrays, rng))
        try:
            check_model_is_usable(brenier.load(path), conditions)
        except BrenierError:
            rejected_count += 1
    assert rejected_count > 60
