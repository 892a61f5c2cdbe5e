"""The potential that is stored from data to source, against a closed-form conjugate pair."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from brenier.generators import InvertedPotential, Potential
from brenier.nn import use_precision
from brenier.objectives import Batch
from brenier.objectives.pairs import compute_data_pairs, compute_source_pairs


class CoshPotential(Potential):
    """The gradient is `scale` sinh(v − c), so its inverse is c + arcsinh(u / `scale`)."""

    convex = True
    scale: jax.Array

    def __call__(self, point, context):
        return self.scale * jnp.cosh(point - context).sum()


def compute_conjugate(point, context):
    return (point * (context + jnp.arcsinh(point / 2)) - jnp.hypot(point, 2)).sum()


def test_value_and_three_derivatives_are_those_of_the_conjugate():
    def compute_derivatives(function, point, context):
        hessian = jax.hessian(function)
        derivatives = function, jax.grad(function), hessian, jax.jacfwd(hessian)
        return [derivative(point, context) for derivative in derivatives]

    with use_precision(np.float64):
        inputs = jnp.array([0.5, -7.0]), jnp.array([0.3, 1.0])
        potential = InvertedPotential(CoshPotential(jnp.array(2.0)))
        actual = eqx.filter_jit(compute_derivatives)(potential, *inputs)
        expected = eqx.filter_jit(compute_derivatives)(compute_conjugate, *inputs)
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-8)


def test_critic_pairs_lie_on_the_graph_and_move_along_it():
    source, data, context = np.random.default_rng(0).normal(size=(3, 50, 2)).astype(np.float32)
    batch = Batch(*map(jnp.asarray, (source, context, data, context)), None)

    def compute_pairs(scale):
        potential = InvertedPotential(CoshPotential(scale))
        return compute_data_pairs(potential, batch, True), compute_source_pairs(potential, batch)

    pairs, tangents = jax.jit(lambda x: jax.jvp(compute_pairs, (x,), (1.0,)))(2.0)
    offsets = data - context
    np.testing.assert_allclose(pairs[0], np.c_[2 * np.sinh(offsets), data, context], atol=1e-4)
    expected = np.c_[np.sinh(offsets), np.tanh(offsets) / 2, 0 * context]
    np.testing.assert_allclose(tangents[0], expected, atol=1e-4)
    errors = np.abs(pairs[1] - np.c_[source, context + np.arcsinh(source / 2), context]).max(axis=1)
    assert np.mean(errors < 0.02) >= 0.95
    assert not tangents[1].any()
