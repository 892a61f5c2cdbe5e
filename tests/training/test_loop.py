"""The training loop: rollbacks, stopping, critic resets, conditions and weights."""

import time
from dataclasses import replace

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest

import brenier
from brenier.critics import build_dense_critic
from brenier.generators import UnconstrainedGenerator, build_convex_potential
from brenier.generators.noise import Noise
from brenier.nn import InitBatch
from brenier.objectives import GAN, Objective, SemiDual, UpdateSpec
from brenier.training import (
    ArrayDataset,
    CriticResetConfig,
    NoiseDataset,
    OptimizerConfig,
    RunStatus,
    TrainingConfig,
    train,
)
from brenier.training.devices import DeviceMesh

ROWS = np.random.default_rng(0).exponential(size=(20_000, 1))
NOISE = NoiseDataset(Noise("gaussian", 1))
DATA = ArrayDataset(ROWS, np.arange(len(ROWS)))


class ShiftGenerator(UnconstrainedGenerator):
    offset: np.ndarray
    latent_dim: int = 1

    def __call__(self, point, context):
        return point + self.offset


class LinearLoss(Objective):
    """Adam increases `offset` by the learning rate per step. The loss is NaN above `max_offset`."""

    max_offset: float

    def get_updates(self):
        return (UpdateSpec(self.compute_loss, ("generator",)),)

    def compute_loss(self, networks, batch):
        offset = networks.generator.offset[0]
        loss = -offset + 0 * jnp.log(jnp.where(offset > self.max_offset, -1.0, 1.0))
        return loss, {"loss": loss}


def run_linear_loss(max_offset, config, **options):
    generator, rng = ShiftGenerator(np.zeros(1)), np.random.default_rng(0)
    return train(
        LinearLoss(max_offset), generator, lambda rng: None, NOISE, DATA, config, rng, **options
    )


CONSTANT_RATE_CONFIG = TrainingConfig(
    110, learning_rate=0.01, warmup_fraction=0, decay=False, averaging_fraction=0
)


def test_steps_decay_and_averaging_are_exact():
    assert run_linear_loss(9, CONSTANT_RATE_CONFIG).networks.generator.offset[0] == pytest.approx(
        1.1, rel=1e-4
    )
    decayed = run_linear_loss(9, replace(CONSTANT_RATE_CONFIG, decay=True))
    assert decayed.networks.generator.offset[0] == pytest.approx(0.01 * 111 / 2, rel=1e-4)
    averaged = run_linear_loss(9, replace(CONSTANT_RATE_CONFIG, averaging_fraction=1))
    assert averaged.networks.generator.offset[0] == pytest.approx(0.01 * 111 / 2, rel=1e-4)


def test_nan_rolls_back_and_lowers_learning_rate():
    run = run_linear_loss(0.9, CONSTANT_RATE_CONFIG)
    assert (run.step, run.status) == (110, RunStatus.COMPLETED)
    assert run.rollback_count >= 1
    assert 0.5 < run.networks.generator.offset[0] <= 0.91


def test_status_is_running_until_the_last_chunk():
    statuses = []
    run_linear_loss(9, CONSTANT_RATE_CONFIG, callbacks=[lambda run: statuses.append(run.status)])
    assert statuses == [RunStatus.RUNNING] * 4 + [RunStatus.COMPLETED]


def test_stop_request_interrupts_after_the_current_chunk():
    device_mesh = DeviceMesh()
    run = run_linear_loss(
        9, CONSTANT_RATE_CONFIG, callbacks=[device_mesh.request_stop], device_mesh=device_mesh
    )
    assert (run.status, run.step, run.history[-1]["step"]) == (RunStatus.INTERRUPTED, 50, 50)


def test_persistent_nan_raises_error():
    with pytest.raises(brenier.BrenierError, match="loss is not finite"):
        run_linear_loss(-1, CONSTANT_RATE_CONFIG)


@pytest.mark.parametrize(
    ("resets", "expected_count"),
    [
        (CriticResetConfig(interval=10, last_step=50), 5),
        (CriticResetConfig(loss_range=(0.001, 50)), 0),
        (CriticResetConfig(loss_range=(40, 50)), 110),
        (CriticResetConfig(loss_range=(0, 0.001)), 110),
    ],
)
def test_critic_resets(resets, expected_count):
    def build_critic(rng):
        return build_dense_critic(
            InitBatch(ROWS, ROWS, np.ones(1)), rng, hidden_sizes=(4,), frequency_count=0
        )

    config = replace(CONSTANT_RATE_CONFIG, critic_resets=resets, auxiliary_learning_rate=0.01)
    run = train(
        GAN(),
        ShiftGenerator(np.zeros(1)),
        build_critic,
        NOISE,
        DATA,
        config,
        np.random.default_rng(0),
    )
    assert run.reset_count == expected_count
    biases = np.asarray(run.networks.auxiliary_network.layers[0][:, -1])  # Zero after a reset.
    assert biases.any() == (expected_count < 110)


def test_train_uses_context_and_row_weights():
    """y = 2c + 0.5 z; half the rows are outliers, with weight zero."""
    rng = np.random.default_rng(0)
    context = rng.uniform(-1, 1, (20_000, 1))
    rows, weights = 2 * context + 0.5 * rng.standard_normal(context.shape), np.arange(20_000) % 2
    rows[weights == 0] = 9
    init_batch, objective = (
        InitBatch(rows[1::2], rows[1::2], np.ones(1), context_size=1),
        SemiDual(),
    )
    run = train(
        objective,
        build_convex_potential(init_batch, rng, hidden_size=16, logsumexp_count=0),
        lambda rng: objective.build_auxiliary_network(init_batch, rng),
        NOISE,
        ArrayDataset(rows, np.arange(20_000), condition_codes=context, weights=weights),
        TrainingConfig(1000, learning_rate=2e-2, optimizer=OptimizerConfig(soap=True)),
        rng,
    )
    noise, context = rng.standard_normal((500, 1)), context[:500]
    transported = eqx.filter_jit(run.networks.generator.apply_map)(noise, context)
    assert np.abs(transported - (2 * context + 0.5 * noise)).mean() < 0.05


def test_interrupt_keeps_the_best_model_so_far():
    def interrupt_at_step_300(run):
        if run.step >= 300:
            raise KeyboardInterrupt

    model = brenier.fit(ROWS, coordinates="raw", steps=10_000, progress=interrupt_at_step_300)
    assert (model.record["stopped"], model.record["kept_step"]) == ("interrupted", 300)
    assert model.log_prob(ROWS).mean() > -1.1  # The truth scores -1, and a Gaussian -1.42.


def test_time_budget_compresses_the_schedule(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def advance_clock(run):
        now[0] += 1

    model = brenier.fit(ROWS, steps=10**7, time_budget=20, progress=advance_clock)
    assert model.record["stopped"] == "time budget"
    assert model.record["seconds"] <= 21
    assert model.log_prob(ROWS).mean() > -1.05
