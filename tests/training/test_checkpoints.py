"""A fit that is stopped anywhere, and resumed, ends with the model of an uninterrupted one."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from itertools import count

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import brenier
from brenier import BrenierError
from brenier.cli import app
from brenier.critics import build_dense_critic
from brenier.generators import build_convex_potential, make_conditional
from brenier.generators.noise import Noise
from brenier.objectives import GAN, Midpoint, Objective, SemiDual, UpdateSpec
from brenier.presets import FitConfig
from brenier.storage.container import CHECKPOINT_FILE, read_container, write_container
from brenier.training import (
    ArrayDataset,
    BatchLoader,
    CriticResetConfig,
    NoiseDataset,
    TrainingConfig,
    checkpoint,
)

ROWS = np.random.default_rng(0).exponential(size=(300, 1))


class ShiftGenerator(eqx.Module):
    offset: np.ndarray
    latent_dim: int = 1

    def __call__(self, point, context):
        return point + self.offset


class DivergingLoss(Objective):
    """Increases `offset` by noisy steps. The loss is NaN above 0.9."""

    def get_updates(self):
        return (UpdateSpec(self.compute_loss, ("generator",)),)

    def compute_loss(self, networks, batch):
        offset = networks.generator.module.offset[0]
        loss = -offset * (batch.data + batch.source).mean() + 0 * jnp.log(
            jnp.where(offset > 0.9, -1.0, 1.0)
        )
        return loss, {"loss": loss}


DIVERGING_CONFIG = FitConfig(
    DivergingLoss(),
    lambda init_batch, rng: ShiftGenerator(np.zeros(1)),
    TrainingConfig(200, 32, learning_rate=0.01, warmup_fraction=0, decay=False, validation_count=3),
    latent_dim=1,
)


class SimulatedError(Exception):
    pass


def create_failing_callback(chunks, error=SimulatedError):
    counter = count(1)

    def raise_after_chunks(run):
        if next(counter) == chunks:
            raise error

    return raise_after_chunks


def assert_models_equal(a, b):
    for x, y in zip(jax.tree.leaves(a.network), jax.tree.leaves(b.network), strict=True):
        assert np.asarray(x).tobytes() == np.asarray(y).tobytes()
    assert a.record | {"seconds": 0} == b.record | {"seconds": 0}
    assert a.convexity_result == b.convexity_result


def resume_after_every_chunk(checkpoint_path, data, **options):
    """Stop alternately with an exception and with Ctrl-C. No chunk may run twice."""
    chunks = []
    uninterrupted = brenier.fit(data, **options, progress=chunks.append)
    for attempt_index in range(len(chunks)):
        callback = create_failing_callback(
            1, KeyboardInterrupt if attempt_index % 2 else SimulatedError
        )
        try:
            model = brenier.fit(data, **options, checkpoint=checkpoint_path, progress=callback)
        except SimulatedError:
            continue
        assert model.record["stopped"] == "interrupted"
    assert_models_equal(
        uninterrupted,
        brenier.fit(
            data, **options, checkpoint=checkpoint_path, progress=create_failing_callback(1)
        ),
    )
    return uninterrupted


@pytest.fixture
def checkpoint_path(tmp_path):
    return tmp_path / "run.checkpoint"


def test_warm_start_selection_resets_and_refit_resume(checkpoint_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kind": rng.choice(["a", "b"], 900), "w": rng.uniform(1, 2, 900)})
    table["count"] = 30 * rng.integers(2, size=900) + rng.poisson(3, 900)
    config = FitConfig(
        GAN(),
        make_conditional(
            partial(build_convex_potential, depth=0, logsumexp_count=1, component_count=4),
            hidden_size=4,
        ),
        TrainingConfig(
            75,
            64,
            learning_rate=1e-4,
            critic_resets=CriticResetConfig(interval=20),
            validation_count=2,
        ),
        critic=partial(build_dense_critic, hidden_sizes=(4,), frequency_count=0),
        penalty=Midpoint(pairs=2),
        warm_start=(SemiDual(), TrainingConfig(50, 64, learning_rate=0.02)),
        use_validation_and_fallback=True,
    )
    options = {"given": "kind", "weights": "w", "coordinates": "raw"}
    model = resume_after_every_chunk(checkpoint_path, table, preset=config, **options)
    assert model.record["resets"] == 3
    assert len(read_container(checkpoint_path, CHECKPOINT_FILE)[0]["runs"]) == 3  # With the refit.
    assert "rounded" in model.summary()


def test_rollbacks_resume(checkpoint_path):
    assert (
        resume_after_every_chunk(checkpoint_path, ROWS, preset=DIVERGING_CONFIG).record["rollbacks"]
        >= 2
    )


def test_images_resume(checkpoint_path):
    images = np.random.default_rng(0).integers(256, size=(40, 4, 4), dtype=np.uint8)
    resume_after_every_chunk(checkpoint_path, images, steps=60, batch_size=8, objective="mmd")


def add_jitter(rows, context, rng):
    return rows + rng.random(rows.shape)


DATASET = ArrayDataset(ROWS, np.arange(50, 300), add_jitter, condition_codes=ROWS.round())


@pytest.mark.parametrize(
    "source",
    [
        NoiseDataset(Noise("gaussian", 3)),
        NoiseDataset(Noise("cube", 3), quasi_random=True),
        replace(DATASET, weights=ROWS[:, 0]),
        replace(DATASET, pairing_weights=np.ones(1)),
    ],
)
@pytest.mark.parametrize("batch_size", [7, 125, 600])
def test_batch_loader_continues_from_its_state(source, batch_size):
    first = BatchLoader(source, DATASET, np.random.default_rng(1))
    for _ in range(4):
        second = BatchLoader(source, DATASET, np.random.default_rng(1))
        second.set_state(json.loads(json.dumps(first.get_state())))
        for a, b in zip(
            first.draw_batches(2, batch_size, batch_size),
            second.draw_batches(2, batch_size, batch_size),
            strict=True,
        ):
            np.testing.assert_array_equal(a, b)


def test_writes_are_periodic_and_the_budget_spans_attempts(checkpoint_path, monkeypatch):
    now, file_existed = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def advance_clock(run):
        file_existed.append(checkpoint_path.exists())
        now[0] += 1
        if now[0] == 12:
            raise SimulatedError

    fit = partial(
        brenier.fit, ROWS, preset=DIVERGING_CONFIG, steps=10**6, learning_rate=1e-5, time_budget=20
    )
    with pytest.raises(SimulatedError):
        fit(checkpoint=checkpoint_path, progress=advance_clock)
    assert file_existed.index(True) == checkpoint.MIN_CHECKPOINT_INTERVAL_SECONDS
    now[0] = 1000
    record = fit(checkpoint=checkpoint_path, progress=advance_clock).record
    assert (record["stopped"], record["seconds"], now[0]) == ("time budget", 21, 1009)


@pytest.mark.parametrize(
    ("change", "expected_name"),
    [
        ({"data": np.vstack([ROWS[:-1], [[1.0]]])}, "data"),
        ({"weights": ROWS[:, 0]}, "weights"),
        ({"seed": 1}, r"seed \(0 there, 1 here\)"),
        ({"steps": 50}, r"steps \(None there, 50 here\)"),
        ({"generator": ShiftGenerator(np.ones(1))}, "generator"),
        (
            {
                "preset": replace(
                    DIVERGING_CONFIG,
                    training=replace(DIVERGING_CONFIG.training, validation_count=4),
                )
            },
            "preset",
        ),
    ],
)
def test_checkpoint_of_another_fit_is_rejected(checkpoint_path, change, expected_name):
    options = {"data": ROWS, "preset": DIVERGING_CONFIG, "checkpoint": checkpoint_path}
    brenier.fit(**options)
    before = checkpoint_path.read_bytes()
    with pytest.raises(BrenierError, match=f"differs in {expected_name}\\. "):
        brenier.fit(**options | change)
    assert checkpoint_path.read_bytes() == before


def test_corrupt_and_unrecognized_files_are_rejected_and_unchanged(checkpoint_path):
    with pytest.raises(SimulatedError):
        brenier.fit(
            ROWS,
            preset=DIVERGING_CONFIG,
            checkpoint=checkpoint_path,
            progress=create_failing_callback(2),
        )
    with pytest.raises(BrenierError, match="not a brenier model but a checkpoint"):
        brenier.load(checkpoint_path)
    valid = checkpoint_path.read_bytes()
    contents = [b"", b"x,y\n1,2\n", valid[:-1], valid[:-1] + bytes([valid[-1] ^ 1])]
    description, arrays, _ = read_container(checkpoint_path, CHECKPOINT_FILE)
    write_container(checkpoint_path, description, arrays, CHECKPOINT_FILE._replace(version=2))
    contents.append(checkpoint_path.read_bytes())
    del description["runs"][0][0]["loaders"]
    write_container(checkpoint_path, description, arrays, CHECKPOINT_FILE)
    contents.append(checkpoint_path.read_bytes())
    checkpoint_path.unlink()
    brenier.fit(ROWS[:20]).save(checkpoint_path)
    for content in [*contents, checkpoint_path.read_bytes()]:
        checkpoint_path.write_bytes(content)
        with pytest.raises(BrenierError, match="choose another path"):
            brenier.fit(ROWS, preset=DIVERGING_CONFIG, checkpoint=checkpoint_path)
        assert checkpoint_path.read_bytes() == content


def test_second_fit_on_checkpoint_in_use_is_rejected(checkpoint_path, tmp_path):
    (tmp_path / "link").symlink_to(checkpoint_path)

    def start_second_fit(run):
        for alias in (checkpoint_path, tmp_path / "link"):
            with pytest.raises(BrenierError, match="in use by another fit"):
                brenier.fit(ROWS, preset=DIVERGING_CONFIG, checkpoint=alias)

    first = brenier.fit(
        ROWS, preset=DIVERGING_CONFIG, checkpoint=checkpoint_path, progress=start_second_fit
    )
    assert sorted(os.listdir(tmp_path)) == ["link", checkpoint_path.name]
    assert_models_equal(
        first, brenier.fit(ROWS, preset=DIVERGING_CONFIG, checkpoint=checkpoint_path)
    )


def test_no_training_row_is_stored(checkpoint_path):
    with pytest.raises(SimulatedError):
        brenier.fit(
            ROWS,
            preset=DIVERGING_CONFIG,
            checkpoint=checkpoint_path,
            progress=create_failing_callback(2),
        )
    content = checkpoint_path.read_bytes()
    for value in ROWS[:, 0]:
        encodings = (value.tobytes(), np.float32(value).tobytes(), str(value)[:10].encode())
        assert not any(encoding in content for encoding in encodings)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rows.npy", "also an input"),
        ("./model", "same file"),
        ("absent/run", "does not exist"),
        (".", "is a directory"),
        (os.devnull, "not a regular file"),
    ],
)
def test_invalid_paths_are_rejected_before_data_is_read(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.npy").touch()
    result = CliRunner().invoke(app, ["fit", "rows.npy", "-o", "model", "--checkpoint", name])
    assert message in str(result.exception)


# Each attempt is a fork, which saves the imports, and writes the checkpoint after every chunk. It
# counts the function calls of its second chunk, and is killed at a different fraction of that
# count into its third: while loading batches, validating or writing.
KILL_SCRIPT = """
import os, random, signal, sys
from functools import partial
import brenier.fitting, scipy.stats
from brenier.cli import main
from brenier.generators import build_icnn
from brenier.objectives import SemiDual
from brenier.presets import PRESETS, FitConfig
from brenier.training import OptimizerConfig, TrainingConfig, checkpoint

PRESETS["small"] = FitConfig(
    SemiDual(),
    partial(build_icnn, hidden_size=8, depth=1),
    TrainingConfig(400, 32, 0.03, optimizer=OptimizerConfig(soap=True)),
    use_validation_and_fallback=True,
)

def schedule_kill(call_fraction):
    record_snapshot, call_counts = checkpoint.Checkpoint.record_snapshot, []

    def count_call(*_):
        call_counts[-1] += 1
        if len(call_counts) > 2 or call_counts[1:] > [call_fraction * call_counts[0]]:
            os.kill(os.getpid(), signal.SIGKILL)

    def record_and_count(*arguments):
        record_snapshot(*arguments)
        call_counts.append(0)
        sys.setprofile(count_call)

    checkpoint.MIN_CHECKPOINT_INTERVAL_SECONDS = checkpoint.CHECKPOINT_INTERVAL_FACTOR = 0
    checkpoint.Checkpoint.record_snapshot = record_and_count

def run_attempt(options, call_fraction=None):
    if child_pid := os.fork():
        return print(os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1]), flush=True)
    if call_fraction is not None:
        schedule_kill(call_fraction)
    sys.argv[1:] = f"fit rows.npy --preset small --coordinates raw {options}".split()
    main()

run_attempt("-o uninterrupted")
for decile in random.Random(0).sample(range(10), 10):
    run_attempt("-o resumed --checkpoint run", (decile + 0.5) / 10)
run_attempt("-o resumed --checkpoint run")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_command_killed_ten_times_ends_with_the_same_model(tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "rows.npy", rng.exponential(size=(2000, 1)))
    command = [sys.executable, "-c", KILL_SCRIPT]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.split() == ["0", *["-9"] * 10, "0"], result.stderr
    assert result.stderr.count("Resuming") == 10
    assert not list(tmp_path.glob(".*.lock"))
    uninterrupted = brenier.load(tmp_path / "uninterrupted")
    assert uninterrupted.record["refitted"]
    assert_models_equal(uninterrupted, brenier.load(tmp_path / "resumed"))
