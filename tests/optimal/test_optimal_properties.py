"""Optimal generators against independent solvers: brute force, linear programs, transport."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from brenier.distances.exact import compute_exact_wasserstein
from brenier.optimal import optimal_generator
from brenier.optimal.tsp_exact import solve_tour_exactly
from brenier.optimal.tsp_search import compute_tour_cost

deterministic = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def create_lattice_strategy(rows, columns):
    """Generate small integers, so that duplicate and collinear and cocircular points are common."""
    shapes = st.tuples(st.integers(*rows), st.integers(*columns))
    return arrays(float, shapes, elements=st.integers(-4, 4), fill=st.nothing())


def compute_walk_cost_by_brute_force(points):
    """Return the minimum walk cost, by Bellman–Ford over (visited set, current point)."""
    n, squares = len(points), cdist(points, points, "sqeuclidean")
    best = np.full((2**n, n), np.inf)
    best[2 ** np.arange(n), np.arange(n)] = 0
    while True:
        previous = best.copy()
        for j in range(n):
            np.minimum.at(best[:, j], np.arange(2**n) | 2**j, (best + squares[j]).min(1))
        if np.array_equal(previous, best):
            return best[-1].min()


def assert_lipschitz_and_w1(generator, grid_size):
    """Check the Lipschitz constant, and W1 against exact transport from a latent grid."""
    rng, dim, lipschitz = np.random.default_rng(0), generator.latent_dim, generator.lipschitz
    u = rng.random((4000, dim))
    v = (u + rng.normal(size=u.shape) * 10 ** rng.uniform(-4, 0, (len(u), 1))).clip(0, 1)
    output_distances = np.linalg.norm(generator(u) - generator(v), axis=1)
    assert (output_distances <= lipschitz * np.linalg.norm(u - v, axis=1) + 1e-11).all()

    grid = (np.indices((grid_size,) * dim).reshape(dim, -1).T + 0.5) / grid_size
    actual_w1 = compute_exact_wasserstein(
        generator(grid), generator.points, b_weights=generator.weights
    )
    # Each latent value moves to its grid point by a mean distance of at most this over K.
    error = lipschitz / grid_size * (1 / 4 if dim == 1 else 0.383) + 1e-12
    assert 0 <= generator.lower <= generator.upper == generator.w1
    assert generator.lower - error <= actual_w1 <= generator.w1 + error
    if generator.kind != "optimised":
        assert actual_w1 == approx(generator.w1, abs=error)
    return actual_w1


@deterministic
@given(create_lattice_strategy((1, 9), (1, 3)), st.floats(1, 3))
def test_walk_generator_satisfies_lipschitz_constant_and_w1(points, factor):
    generator = optimal_generator(points, factor * optimal_generator(points).threshold)
    assert_lipschitz_and_w1(generator, 3000)
    walk_length = np.linalg.norm(np.diff(generator.points[generator.walk], axis=0), axis=1).sum()
    assert (1 - generator.atoms.sum()) * generator.lipschitz == approx(walk_length)


@deterministic
@given(create_lattice_strategy((2, 10), (2, 3)))
def test_walk_matches_brute_force_on_lattice(points):
    generator = optimal_generator(points)
    assert generator.proven_optimal
    assert set(generator.walk) == set(range(len(generator.points)))
    assert generator.walk_cost == approx(compute_walk_cost_by_brute_force(generator.points))


@pytest.mark.parametrize("seed", range(12))
def test_walk_and_integer_program_match_brute_force(seed):
    points = np.random.default_rng(seed).standard_t(2, size=(11, 2 + seed % 3))
    shortest = compute_walk_cost_by_brute_force(points)
    assert optimal_generator(points).walk_cost == approx(shortest, rel=1e-9)

    costs = cdist(points, points, "sqeuclidean")
    for k in range(len(points)):
        costs = np.minimum(costs, costs[:, k, None] + costs[k])
    costs = np.pad(costs, (0, 1))
    tour, bound = solve_tour_exactly(costs, np.arange(len(costs)))
    assert sorted(tour) == list(range(len(costs)))
    assert (compute_tour_cost(costs, tour), bound) == approx((shortest, shortest), rel=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_heuristic_gap_bounds_exact_walk_cost(seed, monkeypatch):
    points = np.random.default_rng(seed).normal(size=(50, 2))
    proven = optimal_generator(points)
    monkeypatch.setattr("brenier.optimal.walk.MAX_EXACT_POINT_COUNT", 0)
    result = optimal_generator(points)
    assert proven.proven_optimal
    assert result.walk_cost / (1 + result.walk_gap) <= proven.walk_cost * (1 + 1e-8)
    assert proven.walk_cost <= result.walk_cost * (1 + 1e-8)


def test_proven_optimal_is_false_at_round_limit(monkeypatch):
    monkeypatch.setattr("brenier.optimal.tsp_exact._MAX_ROUND_COUNT", 1)
    generator = optimal_generator(np.random.default_rng(0).random((60, 2)))
    assert generator.walk_gap > 0
    assert not generator.proven_optimal


def test_large_walk_has_small_gap_and_is_deterministic():
    points = np.random.default_rng(0).random((300, 2))
    generator = optimal_generator(points, seed=3)
    assert 0 < generator.walk_gap < 0.05
    assert set(generator.walk) == set(range(300))
    assert generator.to_dict() == optimal_generator(points, seed=3).to_dict()
    # W1 is S/(4K) only if no point lies inside the ball on any step.
    start, end = points[generator.walk[:-1]], points[generator.walk[1:]]
    nearest = cdist((start + end) / 2, points).min(1)
    assert nearest == approx(np.linalg.norm(end - start, axis=1) / 2)


@deterministic
@given(create_lattice_strategy((2, 8), (1, 1)), st.floats(0.05, 30))
def test_univariate_optimum_matches_linear_program(points, lipschitz):
    generator = optimal_generator(points, lipschitz)
    assert_lipschitz_and_w1(generator, 20_000)
    m = 40 * len(points)
    target, identity = np.repeat(np.sort(points[:, 0]), 40), sparse.eye_array(m, format="csr")
    difference = identity[1:] - identity[:-1]
    constraints = sparse.block_array(
        [[identity, -identity], [-identity, -identity], [difference, None], [-difference, None]]
    )
    upper_bounds = np.concatenate([target, -target, np.full(2 * m - 2, lipschitz / m)])
    result = linprog(np.repeat([0, 1 / m], m), constraints, upper_bounds, bounds=(None, None))
    # Bin means of any generator are feasible; joining the grid values gives a generator.
    assert result.fun - 1e-7 <= generator.w1 <= result.fun + lipschitz / (4 * m) + 1e-7


def test_univariate_program_is_accurate_for_many_points():
    x = np.random.default_rng(0).standard_t(3, 10_000)
    threshold = optimal_generator(x).threshold
    assert_lipschitz_and_w1(optimal_generator(x, 4), 200_000)
    just_below = optimal_generator(x, threshold * (1 - 1e-9))
    assert just_below.kind == "exact-programme"
    assert just_below.w1 == approx(optimal_generator(x).w1, rel=1e-7)


@pytest.mark.parametrize(
    ("n", "dim", "threshold_fraction", "latent_dim"),
    [
        (8, 2, 0.9, 1),
        (70, 3, 0.3, 1),
        (6, 9, 0.01, 1),
        (8, 2, 1, 2),
        (8, 3, 0.2, 2),
        (6, 1, 0.5, 2),
    ],
)
def test_optimized_generator_satisfies_lipschitz_constant_and_bounds(
    n, dim, threshold_fraction, latent_dim
):
    points = np.random.default_rng(n).normal(size=(n, dim))[[0, 0, *range(n)]]
    lipschitz = threshold_fraction * optimal_generator(points).threshold
    generator = optimal_generator(points, lipschitz, latent_dim=latent_dim)
    assert (generator.kind, generator.proven_optimal) == ("optimised", False)
    actual_w1 = assert_lipschitz_and_w1(generator, 4000 if latent_dim == 1 else 100)
    assert actual_w1 == approx(generator.w1, rel=0.03)
    first, second = generator.solutions
    u = np.random.default_rng(0).random((50, latent_dim))
    assert second(u) == approx(first(1 - u))


def test_optimizer_finds_known_optimum_of_nearly_collinear_points():
    exact = optimal_generator([0, 1, 3, 7], 5).w1
    generator = optimal_generator([(0, 0), (1, 1e-6), (3, 0), (7, 0)], 5)
    assert generator.kind == "optimised"
    assert (generator.lower, generator.upper) == approx((exact, exact), rel=2e-4)


def test_second_latent_dimension_is_never_worse(caplog):
    # Two equal masses need a boundary of length 1 in the square, so the path is optimal.
    generator = optimal_generator([0, 1], 50, latent_dim=2)
    assert (generator.lower, generator.w1) == approx((1 / 200, 1 / 200))
    assert "ignores its second input" in caplog.text
    assert generator([0.5, 0.9]) == approx(0.5)


def test_generator_tends_to_geometric_median_as_lipschitz_vanishes(monkeypatch):
    monkeypatch.setattr("brenier.optimal.optimize._PERTURBATION_COUNT", 0)
    generator = optimal_generator([(0, 0), (4, 0), (3, 3), (0, 1)], 1e-10)
    assert generator(0.5)[0] == approx([0.8, 0.8], abs=0.01)  # Where the diagonals cross.
    assert generator.w1 == approx((np.sqrt(18) + np.sqrt(17)) / 4, rel=1e-5)
