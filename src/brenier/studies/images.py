"""The paper's image experiments, the default image model, and a critic against batch W1."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from brenier.fitting import fit_for_study
from brenier.io.images import load_images
from brenier.nn import use_precision
from brenier.objectives import Batch, Networks, Objective, UpdateSpec, compute_real_and_generated
from brenier.objectives.base import Metrics, compute_squared_distances
from brenier.presets import PRESETS
from brenier.studies.image_figures import (
    PENALIZED,
    REAL,
    UNPENALIZED,
    present_collapse,
    present_convexity,
    present_samples,
)
from brenier.studies.image_scores import compute_image_metrics
from brenier.studies.runner import CaseResult, Study, create_case_grid
from brenier.training import TrainingRun


class Subject(NamedTuple):
    """One class of a data set, and how the paper's methods train on it.

    Attributes:
        padding: the width of the zero border that takes the stored images to 32 × 32, or 0 to
            resample them.
        image_count: the number of training images to use; None uses all.
    """

    dataset: str
    label: int | None
    preset: str
    padding: int = 2
    image_count: int | None = None


SUBJECTS = {
    "T-shirts": Subject("fashion-mnist", 0, "paper-fashion"),
    "fours": Subject("mnist", 4, "paper-mnist"),
    "bags": Subject("fashion-mnist", 8, "paper-fashion"),
    "twos": Subject("mnist", 2, "paper-mnist"),
    "trucks": Subject("smallnorb", 3, "paper-norb", padding=0),
    "ankle boots": Subject("fashion-mnist", 9, "paper-norb", padding=0, image_count=4860),
    "all digits": Subject("mnist", None, "paper-mnist"),
}
VANILLA = "vanilla GAN"
PAPER_METHODS = [PENALIZED, UNPENALIZED, VANILLA]
SAMPLE_COUNT, PLOTTED_SAMPLE_COUNT = 5000, 30
CONVEXITY_PAIR_COUNT, HESSIAN_COUNT = 1000, 2
QUICK_LENGTH = 0.005


class BatchW1(Objective):
    """The exact W1 between the real and the generated batch, minimized directly."""

    def get_updates(self) -> tuple[UpdateSpec, ...]:
        return (UpdateSpec(self._compute_loss, ("generator",)),)

    def _compute_loss(self, networks: Networks, batch: Batch) -> tuple[Array, Metrics]:
        real, generated = compute_real_and_generated(networks.generator, batch)
        costs = jnp.sqrt(compute_squared_distances(real, generated) + 1e-6)
        loss = costs[optax.assignment.hungarian_algorithm(jax.lax.stop_gradient(costs))].mean()
        return loss, {"loss": loss}


FIT_OPTIONS: dict[str, dict[str, Any]] = {
    "default": {},
    "conv": {"generator": "conv"},
    "batch W1": {"objective": BatchW1()},
}


def measure_images(
    subject: str, method: str, seed: int, length: float = 1.0, effort: str = "default"
) -> CaseResult:
    """Train `method` on `subject` and score its samples. `length` scales the paper's epochs."""
    dataset, label, preset, padding, image_count = SUBJECTS[subject]
    padding = padding if method in PAPER_METHODS else 0
    images = load_images(dataset, label, pad=padding > 0)[:image_count]
    result: CaseResult = {}
    convexity_curve: list[CaseResult] = []
    if method == REAL:
        samples = np.random.default_rng(seed).permutation(images)[:SAMPLE_COUNT]
    else:
        config, options = None, FIT_OPTIONS.get(method, {}) | {"effort": effort}
        if method in PAPER_METHODS:
            paper: Any = PRESETS[preset]
            config = PRESETS["vanilla-gan"] if method == VANILLA else paper
            penalty = paper.penalty if method == PENALIZED else None
            config = replace(config, epochs=max(round(length * paper.epochs), 1), penalty=penalty)
            if method != VANILLA:
                options["progress"] = partial(_record_convexity, paper.penalty, convexity_curve)
        model = fit_for_study(images, config, seed, **options)
        samples = model.sample(SAMPLE_COUNT, seed)
        result = {key: model.record[key] for key in ("seconds", "steps", "resets", "rollbacks")}
    plot_data = {"samples": samples[:PLOTTED_SAMPLE_COUNT], "convexity": convexity_curve}
    if padding:  # Every method is scored in the feature extractor's format: resampled, no border.
        samples = load_images(samples[:, padding:-padding, padding:-padding], size=images.shape[1])
    return result | compute_image_metrics(samples, dataset, label) | {"plot_data": plot_data}


def _record_convexity(penalty: Any, curve: list[CaseResult], run: TrainingRun) -> None:
    """At each history entry, append the value of `penalty` and the Hessian's spectrum."""
    if not run.history or run.history[-1]["step"] != run.step:
        return
    potential: Any = run.networks.generator
    shape = (2 * CONVEXITY_PAIR_COUNT, potential.layers[0].shape[1] - 1)
    points = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    with use_precision(np.float32):
        loss, eigenvalues = map(np.asarray, _compute_convexity(potential, points, penalty))
    is_negative = eigenvalues < -1e-4 * np.abs(eigenvalues).max()  # Beyond float32 rounding.
    spectrum = {"min_eigenvalue": eigenvalues.min(), "negative_fraction": is_negative.mean()}
    curve.append({"step": run.step, "loss": loss} | spectrum)


@eqx.filter_jit
def _compute_convexity(potential: Any, points: Any, penalty: Any) -> tuple[Array, Array]:
    hessians = jax.lax.map(lambda u: jax.hessian(potential)(u, u[:0]), points[:HESSIAN_COUNT])
    return penalty(potential, points, points[:, :0]), jnp.linalg.eigvalsh(hessians)


def _create_study(subjects: list[str], present_results: Any, seed_counts: dict[str, int]) -> Study:
    """Return a study of `subjects`. `seed_counts` maps each method to its number of seeds."""

    def create_cases(quick: bool) -> list[CaseResult]:
        cases = []
        for method, seed_count in seed_counts.items():
            settings: CaseResult = {"seed": range(1 if quick else seed_count)}
            if method in PAPER_METHODS:
                settings["length"] = QUICK_LENGTH if quick else 1.0
            elif method != REAL:
                settings["effort"] = "quick" if quick else "default"
            cases += create_case_grid(subject=subjects, method=method, **settings)
        return cases

    return Study(create_cases, measure_images, present_results)


_PAPER_SUBJECTS, _ABLATION = ["fours", "T-shirts"], {PENALIZED: 1, UNPENALIZED: 1}
_COMPARISON = {REAL: 1} | _ABLATION | {VANILLA: 1, "default": 1}
IMAGES = _create_study(_PAPER_SUBJECTS, present_samples, _COMPARISON | {"default": 3, "conv": 1})
UNTUNED = _create_study(
    ["twos", "bags"], present_samples, {REAL: 1, PENALIZED: 1, VANILLA: 1, "default": 3}
)
IMAGE_COLLAPSE = _create_study(_PAPER_SUBJECTS, present_collapse, dict.fromkeys(_ABLATION, 3))
IMAGE_CONVEXITY = _create_study(_PAPER_SUBJECTS, present_convexity, _ABLATION)
NORB = _create_study(["trucks"], present_samples, _COMPARISON)
NORB_CONVEXITY = _create_study(["trucks"], present_convexity, _ABLATION)
BOOTS = _create_study(["ankle boots"], present_samples, _COMPARISON)
BOOTS_CONVEXITY = _create_study(["ankle boots"], present_convexity, _ABLATION)
DIGITS = _create_study(["all digits"], present_samples, {REAL: 1, "default": 1})
IMAGE_CRITIC = _create_study(["fours"], present_samples, {REAL: 1, "default": 1, "batch W1": 1})
