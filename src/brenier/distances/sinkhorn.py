"""The Sinkhorn divergence: the entropic transport cost, debiased by each sample's own cost."""

import numpy as np

from brenier.distances.geometry import compute_cost_matrix, have_equal_rows, normalize_samples
from brenier.distances.weights import UNIFORM_WEIGHTS, WeightPair, get_weights_or_ones
from brenier.errors import BrenierError

MAX_PAIR_COUNT = 25_000_000
_MARGINAL_TOLERANCE = 1e-3  # Relative, for each row. The cost's error is of second order in it.
_STEPS_PER_ROUND = 25  # Few enough that the scaling vectors cannot overflow.
_MAX_ROUND_COUNT = 400


def compute_sinkhorn_divergence(
    a: np.ndarray,
    b: np.ndarray,
    p: int = 2,
    epsilon: float | None = None,
    weights: WeightPair = UNIFORM_WEIGHTS,
) -> float:
    """Return OT(a, b) − ½OT(a, a) − ½OT(b, b), where OT = min E|x − y|^p + ε·KL(π ‖ a ⊗ b).

    It tends to W_p^p as `epsilon` tends to 0. The default `epsilon` is 0.05 times the mean cost
    between the centered samples.
    """
    if max(len(a), len(b)) ** 2 > MAX_PAIR_COUNT:
        raise BrenierError(
            f"Sinkhorn takes at most {MAX_PAIR_COUNT:,} pairs of rows; these samples have "
            f"{len(a):,} and {len(b):,} rows. Use fewer rows, or the sliced distance."
        )
    a, b, scale = normalize_samples(a, b)
    if have_equal_rows(a, b, *weights) or not (a.any() or b.any()):
        return 0.0
    u, v = (w / w.sum() for w in map(get_weights_or_ones, (a, b), weights, strict=True))
    if epsilon is None:
        mean_cost = u @ compute_cost_matrix(a - u @ a, b - v @ b, p) @ v
        epsilon = max(0.05 * mean_cost, 1e-9)  # Rows are of order 1, and mean_cost may be 0.
    else:
        epsilon = epsilon / scale**p
    ab, aa, bb = (
        _compute_entropic_cost(compute_cost_matrix(x, y, p), epsilon, x_weights, y_weights)
        for x, y, x_weights, y_weights in ((a, b, u, v), (a, a, u, u), (b, b, v, v))
    )
    return scale**p * max(0.0, ab - (aa + bb) / 2)


def _compute_entropic_cost(
    costs: np.ndarray, final_epsilon: float, a_weights: np.ndarray, b_weights: np.ndarray
) -> float:
    """Return the dual optimum. ε is halved each round from the cost range, as outliers require."""
    g = np.zeros(len(b_weights))
    epsilon = max(final_epsilon, np.ptp(costs) / 16)
    for _ in range(_MAX_ROUND_COUNT):
        f, g, converged = run_sinkhorn_round(costs, g, epsilon, a_weights, b_weights)
        if converged and epsilon == final_epsilon:
            return float(a_weights @ f + b_weights @ g)
        epsilon = max(final_epsilon, epsilon / 2)
    raise BrenierError(
        f"Sinkhorn's iteration did not converge in {_MAX_ROUND_COUNT * _STEPS_PER_ROUND:,} steps. "
        "Use method 'auto' or 'sliced'."
    )


def run_sinkhorn_round(
    costs: np.ndarray, g: np.ndarray, epsilon: float, a_weights: np.ndarray, b_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Run a few Sinkhorn steps from the dual potential `g` (m,) on the columns of `costs` (n, m).

    Return the new potentials (f, g), and whether the marginals have converged.
    """
    # Absorb the potentials into the kernel, shifted so that every row and column contains a 1.
    kernel = costs - g
    f = kernel.min(axis=1)
    kernel -= f[:, None]
    slack = kernel.min(axis=0)
    kernel -= slack
    kernel /= -epsilon
    np.exp(np.maximum(kernel, -200, out=kernel), out=kernel)
    row_sums = kernel @ (b_weights * np.exp(-np.minimum(slack / epsilon, 100)))  # Resumes from g.
    for _ in range(_STEPS_PER_ROUND):
        u = 1 / row_sums
        v = 1 / ((a_weights * u) @ kernel)
        row_sums = kernel @ (b_weights * v)
        if converged := np.abs(u * row_sums - 1).max() < _MARGINAL_TOLERANCE:
            break
    return f + epsilon * np.log(u), g + slack + epsilon * np.log(v), converged
