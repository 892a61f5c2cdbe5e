"""The exact Wasserstein distance between two weighted samples."""

import warnings

import numpy as np

from brenier.distances.geometry import compute_cost_matrix, normalize_samples
from brenier.errors import BrenierError

type Coupling = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A sparse transport plan: row indices into `a`, row indices into `b`, and masses."""

MAX_PAIR_COUNT = 100_000_000
MAX_ROW_COUNT = 100_000
_MAX_PIVOT_COUNT = 2_000_000_000  # POT's default of 100,000 is too few for thousands of rows.
_MASS_TOLERANCE = 1e-14  # A smaller fraction of the total mass is rounding error.


def compute_exact_wasserstein(
    a: np.ndarray,
    b: np.ndarray,
    p: int = 1,
    a_weights: np.ndarray | None = None,
    b_weights: np.ndarray | None = None,
) -> float:
    """Return W_p = (min over couplings of E|x − y|^p)^(1/p), for `p` of 1 or 2, in data units.

    `a` is (n, d) and `b` is (m, d). Weights need not sum to one. d = 1 is solved by sorting, at
    any size; d > 1 by POT's network simplex, up to `MAX_PAIR_COUNT` and `MAX_ROW_COUNT`.
    """
    require_order(p)
    a, a_weights = _drop_zero_weight_rows("a_weights", a, a_weights)
    b, b_weights = _drop_zero_weight_rows("b_weights", b, b_weights)
    a, b, scale = normalize_samples(a, b)
    if a.shape[1] == 1:
        cost = compute_univariate_cost(a[:, 0], b[:, 0], p, a_weights, b_weights)
    elif len(a) * len(b) > MAX_PAIR_COUNT or max(len(a), len(b)) > MAX_ROW_COUNT:
        raise BrenierError(
            f"Exact transport takes at most {MAX_PAIR_COUNT:,} pairs of rows and "
            f"{MAX_ROW_COUNT:,} rows per sample; these samples have {len(a):,} and {len(b):,} "
            "rows. Use fewer rows, or method 'auto', which gives an estimate with bounds."
        )
    else:
        cost = compute_optimal_cost(a, b, p, a_weights, b_weights)
    return scale * float(cost) ** (1 / p)


def require_order(p: object) -> None:
    """Raise unless the order `p` is 1 or 2."""
    if isinstance(p, bool) or np.ndim(p) or p not in (1, 2):  # type: ignore[arg-type]
        raise BrenierError(f"p is {p!r}; choose 1 or 2.")


def compute_monotone_coupling(a_weights: np.ndarray, b_weights: np.ndarray) -> Coupling:
    """Return the coupling that matches the two samples' mass in row order."""
    a_cdf, b_cdf = np.cumsum(a_weights), np.cumsum(b_weights)
    a_cdf, b_cdf = a_cdf / a_cdf[-1], b_cdf / b_cdf[-1]
    breakpoints = np.sort(np.concatenate([a_cdf, b_cdf]))
    mass = np.diff(breakpoints, prepend=0)
    breakpoints, mass = breakpoints[mass > _MASS_TOLERANCE], mass[mass > _MASS_TOLERANCE]
    return np.searchsorted(a_cdf, breakpoints), np.searchsorted(b_cdf, breakpoints), mass


def compute_univariate_cost(
    a: np.ndarray, b: np.ndarray, p: int, a_weights: np.ndarray, b_weights: np.ndarray
) -> float:
    """Return W_p^p between weighted samples of shape (n,) and (m,), by sorting."""
    a_order, b_order = np.argsort(a), np.argsort(b)
    i, j, mass = compute_monotone_coupling(a_weights[a_order], b_weights[b_order])
    return float(mass @ np.abs(a[a_order[i]] - b[b_order[j]]) ** p)


def compute_optimal_cost(
    a: np.ndarray, b: np.ndarray, p: int, a_weights: np.ndarray, b_weights: np.ndarray
) -> float:
    """Return W_p^p by the network simplex, for normalized rows and positive weights."""
    a_weights, b_weights = a_weights / a_weights.sum(), b_weights / b_weights.sum()
    costs, best_cost = compute_cost_matrix(a, b, p), np.inf
    while (max_cost := costs.max()) > 0:
        costs /= max_cost
        plan = solve_transport_plan(costs, a_weights, b_weights)
        i, j = np.nonzero(plan > _MASS_TOLERANCE)
        mass = plan[i, j]
        del plan  # It is as large as `costs`, and the next iteration allocates another.
        best_cost = min(best_cost, mass @ np.linalg.norm(a[i] - b[j], axis=1) ** p)
        # The solver's precision is relative to the largest cost. If that is far above the optimum,
        # as with an outlier in both samples, clip the costs that no good plan uses and solve again.
        cost_cap = 1e8 * (mass @ costs[i, j])
        if not 0 < cost_cap < 0.1:
            return float(best_cost)
        np.minimum(costs, cost_cap, out=costs)
    return 0.0


def solve_transport_plan(
    costs: np.ndarray, a_weights: np.ndarray, b_weights: np.ndarray
) -> np.ndarray:
    """Return the optimal (n, m) plan, for `costs` of at most 1 and weights that each sum to 1."""
    import ot

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Raised below instead.
        plan, log = ot.emd(
            a_weights, b_weights, costs, _MAX_PIVOT_COUNT, log=True, check_marginals=False
        )
    if log["warning"] is not None:
        raise BrenierError(
            f"Exact transport did not reach the optimum (POT: {log['warning']}) Use fewer rows."
        )
    return plan


def _drop_zero_weight_rows(
    name: str, rows: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Validate the argument `name`, and return the rows of positive weight with their weights."""
    rows = np.asarray(rows)
    if weights is None:
        return rows, np.ones(len(rows))
    weights = np.asarray(weights, dtype=np.float64)
    if weights.shape != (len(rows),):
        raise BrenierError(f"{name} has shape {weights.shape}; expected ({len(rows)},).")
    if not np.isfinite(weights).all() or weights.min() < 0 or weights.max() == 0:
        raise BrenierError(f"{name} must be finite and non-negative, with at least one above 0.")
    return rows[weights > 0], weights[weights > 0] / weights.max()
