"""The benchmark problems. Each gives training rows for a seed and scores a fitted model."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist, pdist
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm, special_ortho_group

from benchmarks.peers import Rows

type Sampler = Callable[[int, np.random.Generator], Rows]
TEST_ROW_COUNT = 2**14


@dataclass(frozen=True)
class Task:
    """Training rows, and a function that scores a model fitted on them."""

    data: Rows
    source: Rows | None
    compute_metrics: Callable[[Any], dict[str, float]]


def create_map_task(name: str, seed: int, row_count: int, data_directory: Path | None) -> Task:
    """Return two independent samples related by a known optimal map, scored by L2-UVP."""
    kind, size = name.split("-")
    dim = int(size)
    if kind == "korotin":
        pair = _load_korotin_pair(dim, data_directory)
        sample_rows, apply_true_map = pair.sample_source, pair.true_map
    else:
        maps = {"warp": _create_warp_map, "radial": _create_radial_map, "chain": _create_chain_map}
        sample_rows, apply_true_map = maps[kind](dim)
    rng = np.random.default_rng(seed)
    source, data = sample_rows(row_count, rng), apply_true_map(sample_rows(row_count, rng))
    test_rows = sample_rows(TEST_ROW_COUNT, rng)

    def compute_metrics(model: Any) -> dict[str, float]:
        expected = apply_true_map(test_rows)
        error = ((np.asarray(model.transport(test_rows)) - expected) ** 2).sum(axis=1).mean()
        return {"uvp": float(100 * error / expected.var(axis=0).sum())}

    return Task(data, source, compute_metrics)


def _load_korotin_pair(dim: int, data_directory: Path | None) -> Any:
    assert data_directory is not None
    spec = importlib.util.spec_from_file_location("pairs", data_directory / "w2bench" / "pairs.py")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.load(dim)


def _create_warp_map(dim: int) -> tuple[Sampler, Callable[[Rows], Rows]]:
    """Return Gaussian noise and an increasing function along each of `dim` rotated axes."""
    rotation = special_ortho_group.rvs(dim, random_state=dim)
    warp_functions = (
        lambda t: 0.3 * t + np.tanh(4 * t),
        lambda t: np.exp(0.6 * t),
        lambda t: 3 * norm.cdf(t) + 0.05 * t,
    )

    def apply_true_map(x: Rows) -> Rows:
        rotated = x @ rotation
        columns = [warp_functions[i % 3](rotated[:, i]) for i in range(dim)]
        return np.stack(columns, axis=1) @ rotation.T

    return lambda n, rng: rng.standard_normal((n, dim)), apply_true_map


def _create_radial_map(dim: int) -> tuple[Sampler, Callable[[Rows], Rows]]:
    """Return Laplace noise and the gradient of F(|Mx|), which maps it near an ellipsoid."""
    scales = np.linspace(0.6, 1.4, dim)

    def apply_true_map(x: Rows) -> Rows:
        scaled = x * scales
        radius = np.linalg.norm(scaled, axis=1, keepdims=True)
        return (2 * np.tanh(2 * radius) + 0.15 * radius) * scaled / radius * scales

    return lambda n, rng: rng.laplace(scale=0.7, size=(n, dim)), apply_true_map


def _create_chain_map(dim: int) -> tuple[Sampler, Callable[[Rows], Rows]]:
    """Return uniform noise and the gradient of a quartic plus a smoothed total variation."""

    def apply_true_map(x: Rows) -> Rows:
        differences = x - np.roll(x, 1, axis=1)
        gradients = differences / np.sqrt(0.05 + differences**2)
        return 0.2 * x + x**3 + 0.4 * (gradients - np.roll(gradients, -1, axis=1))

    return lambda n, rng: rng.uniform(-1.5, 1.5, size=(n, dim)), apply_true_map


def create_density_task(name: str, seed: int, row_count: int, data_directory: Path | None) -> Task:
    """Return a sample of a known density, scored by KL and, in two dimensions, histogram JS."""
    sample_rows, log_prob = DENSITIES[name]()
    rng = np.random.default_rng(seed)
    data = sample_rows(row_count, rng)

    def compute_metrics(model: Any) -> dict[str, float]:
        metrics = {}
        if data.shape[1] == 2:
            metrics["js"] = _compute_js(model.sample(10**6, seed=seed), sample_rows(10**6, rng))
        if hasattr(model, "convexity"):
            metrics["nonconvex"] = model.convexity().negative_share
            if not model.convexity().guaranteed:
                return metrics
        test_rows = sample_rows(100_000, rng)
        return metrics | {"kl": float(np.mean(log_prob(test_rows) - model.log_prob(test_rows)))}

    return Task(data, None, compute_metrics)


def _compute_js(a: Rows, b: Rows) -> float:
    from brenier.distances.histogram import compute_histogram_js

    return compute_histogram_js(a, b, bins=80, limit=1.7)


def _create_mixture(means: Rows, covariances: Rows, weights: Rows) -> tuple[Sampler, Callable]:
    factors = np.linalg.cholesky(covariances)

    def sample_rows(n: int, rng: np.random.Generator) -> Rows:
        mode = rng.choice(len(means), size=n, p=weights)
        return means[mode] + np.einsum("nij,nj->ni", factors[mode], rng.standard_normal((n, 2)))

    def log_prob(x: Rows) -> Rows:
        log_densities = [
            multivariate_normal.logpdf(x, *m) for m in zip(means, covariances, strict=True)
        ]
        return logsumexp(log_densities, axis=0, b=weights[:, None])

    return sample_rows, log_prob


def _create_circle_points(count: int) -> Rows:
    angles = 2 * np.pi * np.arange(count) / count
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _create_seven_modes() -> tuple[Sampler, Callable]:
    means = np.vstack([_create_circle_points(6), [0, 0]])
    return _create_mixture(means, np.tile(0.02 * np.eye(2), (7, 1, 1)), np.full(7, 1 / 7))


def _create_pinwheel() -> tuple[Sampler, Callable]:
    """Return five rotated, anisotropic Gaussians with unequal weights."""
    means = 0.8 * _create_circle_points(5)
    axes = _create_circle_points(5) @ np.array([[0.6, 0.8], [-0.8, 0.6]])
    covariances = 0.07 * axes[:, :, None] * axes[:, None, :] + 0.008 * np.eye(2)
    return _create_mixture(means, covariances, np.array([3, 1, 2, 1, 3]) / 10)


def _create_moons() -> tuple[Sampler, Callable]:
    """Return two interlocking arcs, each a mixture of twenty Gaussians."""
    arc = 0.8 * _create_circle_points(38)[:20] - [0.4, 0.2]
    return _create_mixture(
        np.vstack([arc, -arc]), np.tile(0.01 * np.eye(2), (40, 1, 1)), np.full(40, 0.025)
    )


def _create_rings() -> tuple[Sampler, Callable]:
    """Return two concentric rings, each a mixture of Gaussians."""
    means = np.vstack([1.1 * _create_circle_points(40), 0.45 * _create_circle_points(16)])
    return _create_mixture(means, np.tile(0.015 * np.eye(2), (56, 1, 1)), np.full(56, 1 / 56))


def _create_banana() -> tuple[Sampler, Callable]:
    """Return two Gaussian coordinates, and two whose means are nonlinear in them."""

    def compute_conditional_mean(x: Rows) -> Rows:
        return np.stack([0.5 * x[:, 0] ** 2, np.sin(1.5 * x[:, 1]) + 0.3 * x[:, 0]], axis=1)

    def sample_rows(n: int, rng: np.random.Generator) -> Rows:
        x = rng.standard_normal((n, 4))
        return np.hstack([x[:, :2], compute_conditional_mean(x) + 0.4 * x[:, 2:]])

    def log_prob(x: Rows) -> Rows:
        mean = compute_conditional_mean(x)
        return (norm.logpdf(x[:, :2]) + norm.logpdf(x[:, 2:], mean, 0.4)).sum(axis=1)

    return sample_rows, log_prob


DENSITIES = {
    "mixture": _create_seven_modes,
    "pinwheel": _create_pinwheel,
    "moons": _create_moons,
    "banana": _create_banana,
    "rings": _create_rings,
}
SACHS_FILES = {
    "pma": "8. pma.csv",
    "u0126": "6. cd3cd28+u0126.csv",
    "g0076": "4. cd3cd28+g0076.csv",
}


def create_cell_task(name: str, seed: int, row_count: int, data_directory: Path | None) -> Task:
    """Return control and treated cells, scored by energy distance on a held-out fifth of each."""
    assert data_directory is not None
    directory = data_directory / "single_cell"
    if name == "kang":
        files = ["ctrl_pca30.csv", "stim_pca30.csv"]
        tables = [pd.read_csv(directory / "kang2018" / file, index_col="cell") for file in files]
    else:
        files = ["1. cd3cd28.csv", SACHS_FILES[name.removeprefix("sachs-")]]
        tables = [np.log(pd.read_csv(directory / "sachs2005" / file)) for file in files]
    rng = np.random.default_rng(seed)
    shuffled = [rng.permutation(table.drop_duplicates().to_numpy()) for table in tables]
    (source_test, source), (data_test, data) = (np.split(x, [len(x) // 5]) for x in shuffled)

    def compute_metrics(model: Any) -> dict[str, float]:
        transported = np.asarray(model.transport(source_test))
        cross_distance = cdist(transported, data_test).mean()
        energy = 2 * cross_distance - pdist(transported).mean() - pdist(data_test).mean()
        return {"energy": float(energy)}

    return Task(data, source, compute_metrics)
