"""Optimal generators: closed-form examples, edge cases, and the interface of the result."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from brenier.distances.exact import compute_exact_wasserstein
from brenier.errors import BrenierError
from brenier.optimal import optimal_generator
from brenier.optimal.maps import PiecewiseLinearPath
from brenier.optimal.plot import plot_generator
from brenier.optimal.solve import MAX_POINT_COUNT, _build_walk_path
from brenier.optimal.walk import Walk

SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], dtype=float)
STAR = np.array([(0, 0), (5, 0), (-3, 4), (-3, -4)], dtype=float)
COUNTER_EXAMPLE = np.array([(5, 5), (5, 0), (3, 0), (0, 4)], dtype=float)
GRID = (np.arange(5040)[:, None] + 0.5) / 5040
SQRT2 = np.sqrt(2)


@pytest.mark.parametrize(
    ("points", "lipschitz", "threshold", "atoms", "w1"),
    [
        pytest.param([0, 1, 3], 6, 9 / 2, [1 / 4, 1 / 12, 1 / 6], 5 / 24, id="1"),
        pytest.param([0, 1, 3], 9 / 2, 9 / 2, [2 / 9, 0, 1 / 9], 5 / 18, id="2"),
        pytest.param([0, 0, 1], 3, 3 / 2, [1 / 2, 1 / 6], 1 / 12, id="3"),
        pytest.param([0, 1], 1 / 2, 1, [0, 0], 3 / 8, id="4"),
        pytest.param([0, 1, 2], 2, 3, [0, 0, 0], 5 / 18, id="5"),
        pytest.param(SQUARE, 4, 4, [1 / 8, 0, 0, 1 / 8], 3 / 16, id="6"),
        pytest.param(STAR, 40, 40, [0, 3 / 16, 1 / 8, 3 / 16], 5 / 8, id="7"),
        pytest.param(np.eye(3), 3 * SQRT2, 3 * SQRT2, [1 / 6, 0, 1 / 6], SQRT2 / 6, id="9"),
    ],
)
def test_generator_matches_closed_form_examples(points, lipschitz, threshold, atoms, w1):
    generator = optimal_generator(points, lipschitz)
    assert generator.threshold == approx(threshold)
    assert generator.atoms == approx(atoms)
    assert generator.w1 == approx(w1, rel=1e-12)
    assert generator.proven_optimal
    actual = compute_exact_wasserstein(
        generator(GRID), generator.points, b_weights=generator.weights
    )
    assert actual == approx(w1, rel=1e-5)


def test_values_and_walks_match_closed_form_examples():
    assert optimal_generator([0, 1, 3], 6)(0.3) == approx(0.3)
    assert optimal_generator([0, 1, 3])(0.5) == approx(5 / 4)
    assert optimal_generator([0, 1], 1 / 2)(GRID) == approx(1 / 4 + GRID / 2)
    assert optimal_generator([0, 1, 2], 2)(GRID) == approx(2 * GRID)
    assert optimal_generator(SQUARE).walk_cost == approx(3)
    assert optimal_generator(np.eye(3)).walk_cost == approx(4)
    star = optimal_generator(STAR, 80)
    assert (star.walk.tolist(), star.walk_cost) == ([1, 0, 2, 0, 3], approx(100))
    assert star.dwell_times == approx([1 / 16, 7 / 32, 3 / 16, 7 / 32])


def test_w1_is_below_formula_when_step_crosses_point():
    points = np.array([[0.0], [1.0], [2.0]])
    walk = Walk(np.array([0, 2, 1]), np.array([2.0, 1.0]), cost_lower_bound=2)
    point_lengths = np.bincount(walk.visits, walk.compute_visit_lengths())
    assert (3 * point_lengths.max(), walk.cost / (4 * 6)) == approx((9 / 2, 5 / 24))
    path = _build_walk_path(walk, points, 1 / 3 - point_lengths / 6, 6)
    assert compute_exact_wasserstein(path(GRID), points) == approx(3 / 16, rel=1e-5)


def test_second_latent_dimension_lowers_w1_on_square():
    expected = 3 / 32 + (SQRT2 + np.arcsinh(1)) / 96
    grid = (np.indices((96, 96)).reshape(2, -1).T + 0.5) / 96
    assert compute_exact_wasserstein(np.clip(4 * grid - 1.5, 0, 1), SQUARE) == approx(
        expected, rel=1e-3
    )
    generator = optimal_generator(SQUARE, 4, latent_dim=2)
    assert generator.lower == approx(SQRT2 / 16)
    assert generator.w1 < 1.005 * expected < 3 / 16
    assert not generator.proven_optimal


def test_shortest_walk_generator_can_be_suboptimal():
    walk_generator = optimal_generator(COUNTER_EXAMPLE)
    assert (walk_generator.walk_cost, walk_generator.threshold, walk_generator.w1) == approx(
        (54, 14, 27 / 28)
    )
    assert "optimal" not in str(walk_generator).lower()

    corners = np.array([(5, 0), (5, 0), (3, 0), (1, 3.5), (5, 5), (5, 5)])
    steps = np.linalg.norm(np.diff(corners[:-1], axis=0), axis=1)
    shortcut_path = PiecewiseLinearPath(
        np.concatenate([[0], 5 / 28 + np.cumsum(steps) / 14, [1]]), corners
    )
    assert compute_exact_wasserstein(shortcut_path(GRID), COUNTER_EXAMPLE) == approx(
        0.95588, abs=1e-5
    )

    below_threshold = optimal_generator(COUNTER_EXAMPLE, 13.999)
    assert walk_generator.lower < below_threshold.w1 < 0.9358 < walk_generator.w1


@pytest.mark.parametrize("n", [3, 12, 120])
def test_regular_simplex_matches_closed_form(n):
    generator = optimal_generator(np.eye(n))
    assert generator.proven_optimal
    assert (generator.threshold, generator.w1) == approx((n * SQRT2, (n - 1) * SQRT2 / (4 * n)))
    assert generator.atoms[generator.walk] == approx([1 / (2 * n), *[0] * (n - 2), 1 / (2 * n)])


@pytest.mark.parametrize("latent_dim", [1, 2])
@pytest.mark.parametrize("lipschitz", [None, 0, 2.5])
def test_single_point_gives_constant_generator(lipschitz, latent_dim):
    generator = optimal_generator([[1, 2], [1, 2]], lipschitz, latent_dim=latent_dim)
    assert (generator.w1, generator.threshold, generator.atoms.tolist()) == (0, 0, [1])
    assert generator.sample(3).tolist() == [[1, 2]] * 3


@pytest.mark.parametrize("lipschitz", [2, 9, 50])
def test_collinear_points_are_solved_as_one_column(lipschitz):
    x, direction = np.array([3, 0.1, 0.1, 1, 7]), np.array([2, -3, 6]) / 7
    univariate = optimal_generator(x, lipschitz)
    embedded = optimal_generator(1 + x[:, None] * direction, lipschitz)
    assert embedded.kind == univariate.kind
    assert embedded.lower == embedded.w1 == approx(univariate.w1)
    assert embedded.atoms == approx(univariate.atoms)
    assert embedded(GRID) == approx(1 + univariate(GRID) * direction)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 2.0**-600), (0, 2.0**600)])
@pytest.mark.parametrize(
    ("points", "lipschitz"), [(STAR[:, 1:], 20), (STAR[:, 1:], 9), (STAR, 50), (STAR, 9)]
)
def test_generator_is_equivariant_to_offset_and_scale(
    points, lipschitz, offset, scale, monkeypatch
):
    monkeypatch.setattr("brenier.optimal.optimize._PERTURBATION_COUNT", 0)
    original = optimal_generator(points, lipschitz)
    transformed = optimal_generator(offset + scale * points, scale * lipschitz)
    assert (transformed.w1 / scale, transformed.lower / scale) == approx(
        (original.w1, original.lower)
    )
    assert (transformed(GRID[::50]) - offset) / scale == approx(original(GRID[::50]), abs=1e-6)
    json.dumps(transformed.to_dict(), allow_nan=False)


@pytest.mark.parametrize("lipschitz", [3, 6])
def test_univariate_solutions_are_reflections(lipschitz):
    increasing, decreasing = optimal_generator([3, 0, 1], lipschitz).solutions
    assert decreasing(GRID) == approx(increasing(1 - GRID))
    assert (increasing.walk.tolist(), decreasing.walk.tolist()) == ([1, 2, 0], [0, 2, 1])


@pytest.mark.parametrize(("points", "lipschitz"), [(STAR, 60), ([0.1, 0.2, 0.3, 5.7], 2.9)])
def test_sample_frequencies_match_atoms(points, lipschitz):
    generator = optimal_generator(points, lipschitz)
    samples = generator.sample(100_000, seed=0)
    assert generator.atoms.sum() > 0.1
    assert (samples[:, None] == generator.points).all(2).mean(0) == approx(
        generator.atoms, abs=5e-3
    )


@pytest.mark.parametrize("n", [0, 600_001])
def test_chunked_sample_equals_generator_at_uniform_noise(n):
    generator = optimal_generator(STAR)
    expected = generator(np.random.default_rng(1).random((n, 1)))
    np.testing.assert_array_equal(generator.sample(n, seed=1), expected)


def test_columns_are_selected_from_file(tmp_path):
    (tmp_path / "points.csv").write_text("a,b\n0,5\n1,2\n3,9\n")
    summary = optimal_generator(tmp_path / "points.csv", 6, columns=["a"]).to_dict()
    assert json.loads(json.dumps(summary)) == summary
    assert (summary["names"], summary["w1"]) == (["a"], approx(5 / 24))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: optimal_generator(STAR, 0), "lipschitz is 0"),
        (lambda: optimal_generator(STAR, np.nan), "lipschitz is nan"),
        (lambda: optimal_generator(STAR, 1e-20), "outside the range"),
        (lambda: optimal_generator(STAR, latent_dim=3), "give 1 or 2"),
        (lambda: optimal_generator(STAR, seed=-1), "seed"),
        (lambda: optimal_generator([-1e308, 1e308]), "rescale"),
        (lambda: optimal_generator(np.arange(MAX_POINT_COUNT + 1)[:, None] ** [1, 2]), "subsample"),
        (lambda: optimal_generator(STAR)(1.5), "from 0 to 1"),
        (lambda: optimal_generator(STAR)(np.nan), "from 0 to 1"),
        (lambda: optimal_generator(STAR)("half"), "numbers"),
        (lambda: optimal_generator(STAR)(np.zeros((4, 2))), "shape"),
        (lambda: optimal_generator(STAR).sample(-1), "n is -1"),
        (lambda: optimal_generator(STAR).sample(2**30 + 1), "the limit is 1,073,741,824 rows"),
        (lambda: optimal_generator(STAR).sample(10**30), "the limit is"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(BrenierError, match=message):
        call()


@pytest.mark.parametrize(
    ("n", "dim", "latent_dim"), [(30_000, 1, 1), (5, 2, 1), (5, 2, 2), (5, 4, 1), (1, 3, 1)]
)
def test_plot_renders_column_names_as_plain_text(n, dim, latent_dim):
    names = [f"_cost {k} $x^$" for k in range(dim)]
    frame = pd.DataFrame(np.random.default_rng(0).random((n, dim)), columns=names)
    figure = plot_generator(optimal_generator(frame, latent_dim=latent_dim))
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert figure.axes[0].get_xlabel() == (names[0] if dim <= 2 else "principal axis 1")
