"""Chooses each numeric column's quantizer and marginal spline."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from brenier.preprocessing.clusters import compute_cluster_means, find_separated_clusters
from brenier.preprocessing.tables.profile import MAX_ORDINAL_VALUE_COUNT, ColumnProfile
from brenier.preprocessing.tables.splines import UNBOUNDED, fit_gaussianizing_spline
from brenier.preprocessing.tables.subsampling import ColumnValues
from brenier.preprocessing.transforms.marginal import GaussianizingSpline
from brenier.preprocessing.transforms.quantization import ColumnQuantizer, is_on_grid

MIN_ROW_COUNT = 50  # With fewer, a column's shape cannot be told from a normal one.
MAX_SKEWNESS, MAX_EXCESS_KURTOSIS, MAX_KOLMOGOROV_DISTANCE = 0.5, 1.0, 0.02
MAX_CLUSTERED_ROW_COUNT, MODE_RADIUS_STD_COUNT = 2048, 4
MAX_MULTIMODAL_COLUMN_COUNT = 4  # Up to here the network resolves modes, which a spline distorts.


class Marginal(NamedTuple):
    quantizer: ColumnQuantizer | None = None
    spline: GaussianizingSpline | None = None


def select_spline_columns(
    profiles: list[ColumnProfile | None], residuals: np.ndarray
) -> list[bool]:
    """Return which columns need a spline, given what their conditions leave unexplained."""

    def test_columns(standard_error: float) -> list[bool]:
        return [
            profile is not None and _needs_spline(profile, x, len(profiles), standard_error)
            for profile, x in zip(profiles, residuals.T, strict=True)
        ]

    are_significant = test_columns(len(residuals) ** -0.5)
    # Once a third of many columns are not normal, chance explains none of the others.
    is_typical = len(profiles) > MAX_MULTIMODAL_COLUMN_COUNT and np.mean(are_significant) >= 1 / 3
    return test_columns(0) if is_typical else are_significant


def describe_within_modes(
    profiles: list[ColumnProfile | None], rows: np.ndarray
) -> tuple[list[ColumnProfile | None], np.ndarray]:
    """Return the arguments of `select_spline_columns` for the shape within separated modes.

    A spline would close the gaps between modes. So rows are standardized by their own mode, and a
    bound that no mode reaches is not sharp. Without separated modes, nothing changes.
    """
    subsample = rows[:: -(-len(rows) // MAX_CLUSTERED_ROW_COUNT)]
    stds = subsample.std(axis=0)
    if not (labels := find_separated_clusters(subsample / np.where(stds, stds, 1))).any():
        return profiles, rows
    means = compute_cluster_means(subsample, labels)
    residuals = subsample - means[labels]
    mode_stds = np.sqrt(compute_cluster_means(residuals**2, labels)) + 1e-9 * stds

    def update_profile(profile: ColumnProfile, j: int) -> ColumnProfile:
        distances = abs(profile.sample_bounds[:, None] - means[:, j])
        is_reached = (distances < MODE_RADIUS_STD_COUNT * mode_stds[:, j]).any(axis=1)
        return replace(profile, is_sharp_bound=profile.is_sharp_bound & is_reached)

    profiles = [profile and update_profile(profile, j) for j, profile in enumerate(profiles)]
    return profiles, residuals / np.where(stds, mode_stds, 1)[labels]


def fit_marginal(
    column: ColumnValues,
    profile: ColumnProfile,
    declared_bounds: np.ndarray,
    has_spline: bool,
    has_short_tails: bool,
    rng: np.random.Generator,
) -> Marginal:
    """Return a column's steps. `declared_bounds` is NaN where the user declared none."""
    x, bounds, resolution = column.values, profile.sample_bounds, profile.resolution
    # The outer bin of a coarse grid takes what lies beyond it. Otherwise such samples are redrawn.
    is_coarse = np.ptp(x) <= MAX_ORDINAL_VALUE_COUNT * resolution
    quantizer = ColumnQuantizer(
        resolution,
        profile.fine_resolution,
        profile.fine_fraction,
        bounds,
        np.array(np.inf if is_coarse else 0.0),
        UNBOUNDED,
        np.zeros(0),
        np.zeros((0, 2)),
    )
    if not has_spline:
        is_needed = resolution or (abs(bounds - x.mean()) < 10 * x.std()).any()
        return Marginal(quantizer if is_needed else None)

    # A point mass or bound off the grid gets a bin too short to hold any other value.
    landmarks = np.append(profile.point_masses, bounds)
    gap = np.diff(np.union1d(x, landmarks[np.isfinite(landmarks)])).min()
    length = max(min(gap, 1e-4 * np.ptp(x)), 1e3 * np.spacing(abs(x).max()))
    length = 2 ** np.floor(np.log2(length))  # Rounded, so as to disclose no row.

    def get_half_lengths(values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            on_grid = is_on_grid(values, resolution) if resolution else np.zeros(len(values), bool)
        return np.where(on_grid, resolution, length) / 2

    signs, point_masses = np.array([-1, 1]), profile.point_masses
    edges = bounds + get_half_lengths(bounds) * signs
    support = np.where(profile.is_sharp_bound, edges, UNBOUNDED)
    bins = point_masses[:, None] + get_half_lengths(point_masses)[:, None] * signs
    bins = np.maximum.accumulate(bins.clip(*support).ravel()).reshape(-1, 2)
    is_nonempty = bins[:, 0] < bins[:, 1]
    quantizer = replace(
        quantizer,
        clip_tolerance=np.array(np.inf if is_coarse else length),
        support=support,
        point_masses=point_masses[is_nonempty],
        bins=bins[is_nonempty],
    )
    finite_edges = abs(support[np.isfinite(support)])
    margin = max(1e-6 * get_half_lengths(bounds).min(), 4 * np.spacing(finite_edges.max(initial=0)))
    training_values = x[column.is_training]
    spline = fit_gaussianizing_spline(
        quantizer.dequantize(training_values, rng.random(len(training_values))),
        column.weights[column.is_training],
        support,
        quantizer.bins,
        float(margin),
        has_short_tails,
    )
    domain = np.where(np.isfinite(declared_bounds), edges, UNBOUNDED)
    return Marginal(quantizer, replace(spline, domain=domain))


def _needs_spline(
    profile: ColumnProfile, x: np.ndarray, column_count: int, standard_error: float
) -> bool:
    """Return whether a column has point masses or bounds, or is otherwise far from normal."""
    from scipy.special import ndtr

    if len(profile.point_masses) or len(x) < MIN_ROW_COUNT or not x.std():
        return len(profile.point_masses) > 0
    scores = np.sort(x - x.mean()) / x.std()
    distance = abs(ndtr(scores) - (np.arange(len(x)) + 0.5) / len(x)).max()
    is_multimodal = distance > max(MAX_KOLMOGOROV_DISTANCE, 1.5 * standard_error)
    return bool(
        profile.is_sharp_bound.any()
        or abs(np.mean(scores**3)) > max(MAX_SKEWNESS, 10 * standard_error)
        or np.mean(scores**4) - 3 > max(MAX_EXCESS_KURTOSIS, 25 * standard_error)
        or (is_multimodal and column_count > MAX_MULTIMODAL_COLUMN_COUNT)
    )
