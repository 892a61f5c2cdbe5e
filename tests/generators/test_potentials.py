"""One contract for every potential, through the public model."""

import subprocess
import sys
from dataclasses import replace
from functools import cache, partial

import jax
import numpy as np
import pytest
from scipy import stats

import brenier
from brenier import generators
from brenier.generators.base import MAX_BATCHED_HESSIAN_DIM, compute_value_grad_and_hessian
from brenier.generators.linalg import compute_logdet, solve_and_logdet
from brenier.generators.noise import Noise
from brenier.nn import InitBatch, cast_module, use_precision
from tests.model.builders import create_model


def create_convex_rectified_builder(activation):
    """Positive weights after the first layer make a ReCU or ReQU network convex."""

    def build_potential(init_batch, rng):
        potential = generators.build_rectified_potential(
            init_batch, rng, activation=activation, hidden_sizes=(12, 6)
        )
        first, second, last = potential.layers
        first[:, -1] += 0.3
        return generators.RectifiedPotential((first, np.abs(second) / 10, np.abs(last)), activation)

    return build_potential


BUILDERS = {
    "convex": partial(
        generators.build_convex_potential,
        hidden_size=8,
        logsumexp_count=2,
        component_count=4,
        cone_count=2,
    ),
    "logsumexp": partial(
        generators.build_convex_potential,
        depth=0,
        logsumexp_count=2,
        component_count=4,
        quadratic_components=True,
    ),
    "icnn": partial(generators.build_icnn, hidden_size=8),
    "quadratic": lambda p, rng: generators.QuadraticPotential(np.eye(p.dim) + 0.3, np.ones(p.dim)),
    "recu": create_convex_rectified_builder("recu"),
    "requ": create_convex_rectified_builder("requ"),
}
CONVEX_KINDS = ["convex", "logsumexp", "icnn", "quadratic"]
parametrize_kinds = pytest.mark.parametrize("kind", BUILDERS)


def build_network(kind, dim, context_size=0):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((2, 500, dim))
    return BUILDERS[kind](InitBatch(*rows, np.ones(dim), context_size), rng)


@cache
def create_untrained_model(kind, dim):
    """Return a model in raw coordinates, where the map is the potential's gradient."""
    noise = "gaussian" if kind in CONVEX_KINDS else "cube"
    rows = np.random.default_rng(1).standard_normal((500, dim)) @ (np.eye(dim) + 0.5) + 3
    potential = cast_module(build_network(kind, dim), np.float32)
    return create_model(potential, Noise(noise, dim), rows)


def compute_central_differences(function, points, step=1e-5):
    steps = step * np.eye(points.shape[1])
    return np.stack([(function(points + h) - function(points - h)) / (2 * step) for h in steps], -1)


@parametrize_kinds
def test_map_is_the_gradient_of_the_potential(kind):
    model = create_untrained_model(kind, 2)
    points = model.noise.sample(30, np.random.default_rng(0))
    expected = compute_central_differences(model.potential, points)
    np.testing.assert_allclose(model.transport(points), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "dim"),
    [
        *((kind, 3) for kind in BUILDERS),
        *((kind, MAX_BATCHED_HESSIAN_DIM + 1) for kind in CONVEX_KINDS[:2]),
    ],
)
def test_hessian_matches_finite_differences_under_conditions(kind, dim):
    points, context = np.random.default_rng(0).uniform(-1, 1, (10, dim)), np.array([0.4, -0.2])
    with use_precision(np.float64):
        potential = cast_module(build_network(kind, dim, context_size=2), np.float64)
        context = np.tile(context[:, None], len(points))
        compute_derivatives = jax.jit(
            lambda u: compute_value_grad_and_hessian(potential, u.T, context)
        )
        expected = compute_central_differences(
            lambda u: np.asarray(compute_derivatives(u)[1].T), points, 1e-6
        )
        values, _, hessians = compute_derivatives(points)
        np.testing.assert_allclose(hessians.T, expected, rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(values[0], potential(points[0], context[:, 0]))


@pytest.mark.parametrize("size", [1, 3, 7, 30])
def test_elimination_agrees_with_lapack(size):
    rng = np.random.default_rng(0)
    roots, right_hand_sides = rng.normal(size=(5, size, size + 2)), rng.normal(size=(5, 2, size))
    matrices = roots @ roots.mT
    with use_precision(np.float64):
        solutions, logdets = solve_and_logdet(matrices.T, right_hand_sides.T)
        assert np.isnan(compute_logdet(-matrices.T)).all()
    np.testing.assert_allclose(
        np.asarray(solutions).T.mT, np.linalg.solve(matrices, right_hand_sides.mT)
    )
    np.testing.assert_allclose(logdets, np.linalg.slogdet(matrices)[1])


def test_hessian_of_quadratic_component_is_its_form():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50, 5))
    potential = generators.build_convex_potential(
        InitBatch(rows, rows, np.ones(5)),
        rng,
        depth=0,
        logsumexp_count=1,
        component_count=1,
        quadratic_components=True,
    )
    root = rng.normal(size=(5, 5))
    with use_precision(np.float64):
        potential = cast_module(replace(potential, component_roots=root.reshape(1, -1)), np.float64)
        hessian = jax.hessian(potential)(rows[0], np.zeros(0))
    np.testing.assert_allclose(hessian, root.T @ root + 0.251 * np.eye(5))


@pytest.mark.parametrize("kind", CONVEX_KINDS)
def test_convex_for_any_weights_and_conditions(kind):
    rng = np.random.default_rng(0)
    with use_precision(np.float64):
        hessians = jax.jit(lambda f, u, c: compute_value_grad_and_hessian(f, u.T, c.T)[2].T)
        for _ in range(10):
            potential = jax.tree.map(
                lambda w: w + rng.normal(size=w.shape), build_network(kind, 3, 2)
            )
            if isinstance(potential, generators.ConvexPotential):  # Not trained; between 0 and 1.
                object.__setattr__(potential, "gain", rng.random(3))
            actual = hessians(potential, 3 * rng.normal(size=(200, 3)), rng.normal(size=(200, 2)))
            assert np.linalg.eigvalsh(actual).min() > 0


@parametrize_kinds
def test_convexity_check_finds_no_negative_curvature(kind):
    result = create_untrained_model(kind, 2).convexity()
    assert result.guaranteed == (kind in CONVEX_KINDS)
    assert result.negative_share == 0
    assert result.min_eigenvalue > 0


@parametrize_kinds
def test_inverse_round_trips_and_ranks_are_uniform(kind):
    model = create_untrained_model(kind, 2)
    noise = model.noise.sample(2000, np.random.default_rng(0))
    rows = model.transport(noise)
    np.testing.assert_allclose(model.inverse(rows), noise, atol=1e-5)
    assert stats.kstest(model.rank(rows), "uniform").pvalue > 0.01


@pytest.mark.parametrize("kind", ["convex", "recu"])
def test_inverse_round_trips_with_lbfgs(kind):
    model = create_untrained_model(kind, 10)
    noise = model.noise.sample(300, np.random.default_rng(0))
    np.testing.assert_allclose(model.inverse(model.transport(noise)), noise, atol=1e-4)


@parametrize_kinds
@pytest.mark.parametrize(("dim", "bin_count"), [(1, 20_000), (2, 250)])
def test_density_integrates_to_one(kind, dim, bin_count):
    model = create_untrained_model(kind, dim)
    samples = model.sample(100_000, seed=0)
    low, high = samples.min(axis=0), samples.max(axis=0)
    low, high = low - 0.05 * (high - low), high + 0.05 * (high - low)
    bin_centers = low + (np.arange(bin_count)[:, None] + 0.5) * (high - low) / bin_count
    points = np.stack(np.meshgrid(*bin_centers.T), axis=-1).reshape(-1, dim)
    mass = np.exp(model.log_prob(points)).mean() * np.prod(high - low)
    assert mass == pytest.approx(1, abs=0.005)


def test_density_is_zero_outside_the_image_of_a_cube():
    model = create_untrained_model("recu", 2)
    inside, outside = model.transport([[0.99, 0.3], [1.01, 0.3]])
    assert np.isfinite(model.log_prob(inside)[0])
    assert model.log_prob(outside)[0] == -np.inf
    assert model.rank(outside)[0] == 1
    with pytest.raises(brenier.BrenierError, match=r"Rows 2 .* outside"):
        model.inverse([inside, outside])


@pytest.mark.parametrize("kind", CONVEX_KINDS)
@pytest.mark.parametrize("std", [100, 1e6])
def test_inverse_converges_for_outliers(kind, std):
    model = create_untrained_model(kind, 2)
    rows = std * np.random.default_rng(0).standard_normal((50, 2))
    np.testing.assert_allclose(model.transport(model.inverse(rows)), rows, atol=1e-7 * std)
    assert np.isfinite(model.log_prob(rows)).all()


RESULTS_SOURCE = """
def compute_results(model):
    rows = model.sample(20, seed=1)
    noise = model.inverse(rows)
    columns = [model.log_prob(rows), model.rank(rows), model.potential(noise)]
    return np.column_stack([rows, noise, model.transport(noise), *columns])
"""


def test_saved_model_gives_identical_results_in_new_process(tmp_path):
    scope = {"np": np}
    exec(RESULTS_SOURCE, scope)
    record = brenier.fit(np.eye(3)).record
    paths = [tmp_path / f"{index}.brenier" for index in range(len(BUILDERS))]
    for kind, path in zip(BUILDERS, paths, strict=True):
        model = create_untrained_model(kind, 2)
        replace(model, record=record, convexity_result=model.convexity()).save(path)
    program = (
        f"import sys, brenier, numpy as np{RESULTS_SOURCE}"
        "for path in sys.argv[1:]: np.save(path + '.npy', compute_results(brenier.load(path)))"
    )
    subprocess.run([sys.executable, "-c", program, *paths], check=True)
    for kind, path in zip(BUILDERS, paths, strict=True):
        np.testing.assert_array_equal(
            np.load(f"{path}.npy"), scope["compute_results"](create_untrained_model(kind, 2))
        )


def test_conditional_potential_is_convex_for_any_weights_and_context():
    rng = np.random.default_rng(0)
    init_batch = InitBatch(*rng.standard_normal((2, 500, 3)), np.ones(3), 2)
    potential = generators.make_conditional(BUILDERS["icnn"])(init_batch, rng)
    with use_precision(np.float64):
        potential = jax.tree.map(lambda w: w + rng.normal(size=w.shape), potential)
        hessians = jax.jit(partial(compute_value_grad_and_hessian, potential))(
            *np.split(rng.normal(size=(5, 500)), [3])
        )
    assert np.linalg.eigvalsh(np.asarray(hessians[2]).T).min() > 0
