"""Extension of a run while its validation loss improves."""

import jax.numpy as jnp
import numpy as np
import pytest

from brenier.generators import UnconstrainedGenerator
from brenier.generators.noise import Noise
from brenier.objectives import Batch, Objective, UpdateSpec
from brenier.training import NoiseDataset, RunStatus, TrainingConfig, train
from brenier.training.selection import ModelSelector

NOISE = NoiseDataset(Noise("gaussian", 1))


class StepCounter(UnconstrainedGenerator):
    count: np.ndarray
    latent_dim: int = 1


class CountingLoss(Objective):
    """Adam adds the learning rate to `count` per step. Validation improves up to `batch.data`."""

    def get_updates(self):
        return (UpdateSpec(self.compute_loss, ("generator",)),)

    def compute_loss(self, networks, batch):
        return -networks.generator.count[0], {}

    def compute_validation_terms(self, networks, batch):
        return (jnp.maximum(batch.data - networks.generator.count, 0),)


@pytest.mark.parametrize(
    ("convergence_step", "max_steps", "expected_steps"),
    [(50, 5000, 400), (350, 5000, 1600), (10_000, 1000, 1000), (10_000, None, 400)],
)
def test_run_doubles_until_validation_converges(convergence_step, max_steps, expected_steps):
    config = TrainingConfig(
        400, 2, 1.0, warmup_fraction=0, decay=False, averaging_fraction=0, max_steps=max_steps
    )
    selector = ModelSelector(CountingLoss(), [Batch(*[np.full(2, float(convergence_step))] * 5)])
    progress = []
    run = train(
        CountingLoss(),
        StepCounter(np.zeros(1)),
        lambda rng: None,
        NOISE,
        NOISE,
        config,
        np.random.default_rng(0),
        selector=selector,
        callbacks=[lambda run: progress.append(run.progress_fraction)],
    )
    assert (run.step, run.status) == (expected_steps, RunStatus.COMPLETED)
    assert selector.selected.step == expected_steps
    assert progress == sorted(progress)
