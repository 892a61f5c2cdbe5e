"""`wasserstein`: the distance between two samples, with its bounds, noise floor and baseline."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from brenier.distances.exact import require_order
from brenier.distances.gaussian import sample_fitted_gaussian
from brenier.distances.geometry import normalize_samples
from brenier.distances.weights import WeightPair, get_weights_or_ones, subsample_rows
from brenier.errors import require_choice, require_count
from brenier.evaluation.inputs import read_compared_samples
from brenier.evaluation.methods import METHODS, choose_method
from brenier.preprocessing.inputs import ColumnSelection
from brenier.preprocessing.sample import ReadOptions

_MAX_BASELINE_DRAW_COUNT = 8


@dataclass(frozen=True)
class Distance:
    """A Wasserstein distance between two samples, in their own units.

    Attributes:
        value: W_p if `exact`, otherwise an estimate of it. `float(distance)` returns it.
        lower: A deterministic lower bound on the samples' exact W_p.
        upper: A deterministic upper bound on it.
        floor: The noise floor: this method's value for two samples of one distribution, of the
            same sizes.
        gaussian: The value with `a` replaced by samples of the Gaussian fitted to `b`.
        p: The order.
        method: The method that ran; never "auto".
        rows: The sizes of the two samples.
    """

    value: float
    lower: float
    upper: float
    floor: float
    gaussian: float
    p: int
    method: str
    rows: tuple[int, int]

    @property
    def exact(self) -> bool:
        """Whether the bounds are equal."""
        return self.lower == self.upper

    def to_dict(self) -> dict[str, Any]:
        """Convert the attributes to JSON types.

        Returns:
            A dictionary with one key for each attribute, and "exact".

        Example:
            >>> summary = wasserstein([0, 1], [2, 3]).to_dict()
            >>> summary["value"], summary["rows"], summary["exact"]
            (2.0, [2, 2], True)
        """
        return asdict(self) | {"rows": list(self.rows), "exact": self.exact}

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        label = "exact" if self.exact else METHODS[self.method].label
        lines = [(f"W{self.p}", self.value, label)]
        if not self.exact:
            lines += [
                ("lower", self.lower, "the exact distance is at least this"),
                ("upper", self.upper, "the exact distance is at most this"),
            ]
        sizes = f"{self.rows[0]:,} and {self.rows[1]:,} rows"
        suffix = "" if self.exact else ", by the same estimate"
        lines += [
            ("floor", self.floor, f"two samples of one distribution, {sizes}{suffix}"),
            ("Gaussian", self.gaussian, "a Gaussian fitted to the second sample"),
        ]
        return "\n".join(f"{name:<10}{value:<13.6g}{text}" for name, value, text in lines)


def wasserstein(
    a: Any,
    b: Any,
    p: int = 1,
    method: str = "auto",
    *,
    columns: ColumnSelection = None,
    a_weights: Any = None,
    b_weights: Any = None,
    seed: int = 0,
) -> Distance:
    """Compute the Wasserstein distance W_p between two samples, with Euclidean cost in their units.

    Args:
        a: An (n, d) array, a data frame, a table's path, or images.
        b: The same, with m rows. It determines the Gaussian baseline and the range of pixels.
        p: 1 or 2.
        method: "exact"; an estimate with bounds, "subsample", "sliced" or "sinkhorn"; "critic",
            a certified lower bound on W1; or "auto", which is "exact" up to 25 million pairs of
            rows and "subsample" above.
        columns: The columns to compare; by default all numerical ones.
        a_weights: A column's name or index, or one number per row of `a`.
        b_weights: The same for `b`.
        seed: The seed of the noise floor, the baseline and any estimate.

    Returns:
        The distance, with its bounds, its noise floor and a Gaussian baseline.

    Raises:
        BrenierError: If an argument is invalid, the inputs' columns or image sizes do not match,
            the samples exceed the size limit of "exact", or a solver does not converge.

    Example:
        >>> wasserstein([[0, 0], [1, 0]], [[3, 4], [4, 4]]).value
        5.0
    """
    require_order(p)
    require_choice("method", method, ["auto", *METHODS])
    require_count("seed", seed, minimum=0)
    inputs = {"first sample": (a, a_weights), "second sample": (b, b_weights)}
    first, second = read_compared_samples(ReadOptions(columns, min_row_count=1), inputs)
    weights = first.weights, second.weights
    x, y, scale = normalize_samples(first.values, second.values)
    method = choose_method(x, y) if method == "auto" else method
    estimate_distance, p, rng = (
        METHODS[method].estimate_distance,
        int(p),
        np.random.default_rng(seed),
    )
    value, lower, upper = (scale * float(v) for v in estimate_distance(x, y, p, rng, weights))

    # One draw of the noise floor has a high variance, so small inputs average several.
    row_budget = METHODS[method].averages_baselines * (400_000 if x.shape[1] == 1 else 2000)
    draws = range(min(max(row_budget // (len(x) + len(y)), 1), _MAX_BASELINE_DRAW_COUNT))
    null_samples = (_permute_pooled_rows(x, y, weights, rng) for _ in draws)
    floors = [estimate_distance(u, v, p, rng, w).value for u, v, w in null_samples]
    gaussian_samples = (sample_fitted_gaussian(y, len(x), rng, second.weights) for _ in draws)
    baselines = [estimate_distance(u, y, p, rng, weights).value for u in gaussian_samples]
    floor, gaussian = (scale * float(np.mean(values)) for values in (floors, baselines))
    return Distance(value, lower, upper, floor, gaussian, p, method, (len(x), len(y)))


def _permute_pooled_rows(
    a: np.ndarray, b: np.ndarray, weights: WeightPair, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, WeightPair]:
    """Return two samples of one distribution, with the effective sizes of `a` and `b`.

    Each sample is centered before pooling, or the distance between their means would count as
    sampling noise. Rows keep their weights, and are split in proportion to (Σw)² / Σw².
    """
    u, v = get_weights_or_ones(a, weights[0]), get_weights_or_ones(b, weights[1])
    u, v = (w * w.sum() / (w @ w) for w in (u, v))  # Each now sums to its effective size.
    a, b = a - a[0], b - b[0]  # Equal rows are then centered to exactly 0.
    order = rng.permutation(len(a) + len(b))
    pooled = np.concatenate([a - u @ a / u.sum(), b - v @ b / v.sum()])[order]
    if weights[0] is None and weights[1] is None:
        return pooled[: len(a)], pooled[len(a) :], weights
    mass = np.concatenate([u, v])[order]
    split = min(max(round(len(mass) * u.sum() / mass.sum()), 1), len(mass) - 1)
    x, x_weights = subsample_rows(pooled[:split], mass[:split], len(a), rng)
    y, y_weights = subsample_rows(pooled[split:], mass[split:], len(b), rng)
    return x, y, (x_weights, y_weights)
