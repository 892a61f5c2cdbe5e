"""The default potential: convex by construction, with sharp transitions between modes."""

from functools import cache
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.generators.base import Potential
from brenier.generators.initialization import compute_k_means
from brenier.nn import InitBatch, init_layer

STRONG_CONVEXITY = 1e-3
MIN_GATE_SMOOTHING = 0.02
MIN_TEMPERATURE = 0.002
MIN_CONE_SMOOTHING = 0.01
MIN_UNDAMPED_STD = 0.05  # Directions with a smaller std are damped; the typical std is 1.
MAX_DENSE_QUADRATIC_DIM = 128  # Above this it is diagonal, and relies on the preconditioning.


class ConvexPotential(Potential):
    """ψ(u) = a quadratic + gated layers + the mean of several logsumexp terms + cones.

    A gated unit is a smooth maximum of two convex inputs, each an affine function of u plus a
    positive combination of the previous layer. The first layer adds a squared affine term. The
    components of a logsumexp are affine or, if `component_roots` has rows, quadratic. A cone is a
    smoothed norm of an affine map, which adds curvature in all directions. Any term but the
    quadratic may be empty.

    The network's input is `gain` · u, and a fixed quadratic supplies the remaining curvature. Along
    a direction of very small variance the map thus stays close to linear, where the gradient noise
    of training would otherwise exceed the data's std.
    """

    convex: ClassVar[bool] = True
    name: ClassVar[str] = "convex"

    gain: Array
    root: Array
    shift: Array
    input_layers: tuple[Array, ...]
    log_hidden_weights: tuple[Array, ...]
    log_gate_smoothing: tuple[Array, ...]
    squared_layer: Array
    log_readout: Array
    affine_components: Array
    component_roots: Array
    log_temperature: Array
    cones: Array
    log_cone_weights: Array
    log_cone_smoothing: Array

    def __call__(self, point: Array, context: Array) -> Array:
        return self.evaluate_batch(point, context)

    def evaluate_batch(self, points: Array, context: Array) -> Array:
        """Return the values at columns (dim, n), or the value at one point (dim,)."""
        gain = jax.lax.stop_gradient(self.gain)
        damped = _scale_rows(gain, points)
        x = jnp.concatenate([damped, context])
        fixed_curvature = 1 - gain**2 * (1 - STRONG_CONVEXITY)
        apply_root = _apply_matrix if self.root.ndim == 2 else _scale_rows
        squares = apply_root(self.root, damped) ** 2 + _scale_rows(fixed_curvature, points**2)
        value = (squares / 2 + _scale_rows(self.shift, damped)).sum(0)
        if self.input_layers:
            value += _scale_rows(jnp.exp(self.log_readout), self._apply_gated_layers(x)).sum(0)
        if len(self.affine_components):
            value += self._compute_logsumexp_terms(x, damped)
        if len(self.cones):
            squares = (_apply_layer(self.cones, x) ** 2).reshape(-1, *points.shape).sum(axis=1)
            smoothing = _broadcast_vector(jnp.exp(self.log_cone_smoothing), x)
            norms = jnp.sqrt(squares + MIN_CONE_SMOOTHING + smoothing)
            value += _scale_rows(jnp.exp(self.log_cone_weights), norms).sum(0)
        return value

    def _compute_logsumexp_terms(self, x: Array, points: Array) -> Array:
        components = self.affine_components
        if len(self.component_roots):
            sums, weights = _compute_quadratic_basis(len(points))
            roots = self.component_roots.reshape(-1, len(points), len(points))
            forms = (roots.mT @ roots).reshape(len(components), -1)
            components = jnp.hstack([forms @ weights.astype(x.dtype), components])
            x = jnp.concatenate([_apply_matrix(jnp.asarray(sums, x.dtype), points) ** 2, x])
        temperature = MIN_TEMPERATURE + jnp.exp(self.log_temperature)
        components /= jnp.repeat(temperature, len(components) // len(temperature))[:, None]
        logits = _apply_layer(components, x).reshape(len(temperature), -1, *x.shape[1:])
        return _scale_rows(temperature, _compute_logsumexp(logits)).mean(axis=0)

    def _apply_gated_layers(self, x: Array) -> Array:
        def apply_gate(preactivations: Array, log_smoothing: Array) -> Array:
            a, b = jnp.split(preactivations, 2)
            smoothing = _broadcast_vector(MIN_GATE_SMOOTHING + jnp.exp(log_smoothing), x)
            return (a + b + _compute_smooth_abs(a - b, smoothing**2)) / 2

        z = apply_gate(_apply_layer(self.input_layers[0], x), self.log_gate_smoothing[0])
        z += _apply_layer(self.squared_layer, x) ** 2 / 2
        for layer, log_weights, log_smoothing in zip(
            self.input_layers[1:], self.log_hidden_weights, self.log_gate_smoothing[1:], strict=True
        ):
            preactivations = _apply_layer(layer, x) + _apply_matrix(jnp.exp(log_weights), z)
            z = apply_gate(preactivations, log_smoothing)
        return z


def _broadcast_vector(vector: Array, x: Array) -> Array:
    """Reshape `vector` to broadcast over the columns of `x`, if `x` is a batch."""
    return vector[:, None] if x.ndim == 2 else vector


def _scale_rows(vector: Array, x: Array) -> Array:
    return _broadcast_vector(vector, x) * x


def _apply_matrix(matrix: Array, x: Array) -> Array:
    """Return `matrix @ x`. Under `vmap` the points are rows, which is faster for large Hessians."""
    return matrix @ x if x.ndim == 2 else x @ matrix.T


def _apply_layer(layer: Array, x: Array) -> Array:
    return _apply_matrix(layer[:, :-1], x) + _broadcast_vector(layer[:, -1], x)


@cache
def _compute_quadratic_basis(dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Return S and W such that ½ uᵀQu = vec(Q)ᵀ W (Su)², for every symmetric Q.

    Su holds each coordinate and each pair's sum, which is half as many features as the products.
    """
    first, second = np.triu_indices(dim)
    sums = np.maximum(np.eye(dim)[first], np.eye(dim)[second])
    return sums, np.linalg.pinv((sums[:, None] * sums[..., None]).reshape(len(sums), -1)) / 2


@jax.custom_jvp
def _compute_smooth_abs(x: Array, squared_smoothing: Array) -> Array:
    """Return √(x² + t²). One `rsqrt` gives value and derivative, which is cheaper than softplus."""
    return jnp.sqrt(x * x + squared_smoothing)


@_compute_smooth_abs.defjvp
def _compute_smooth_abs_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    x, squared_smoothing = primals
    reciprocal = jax.lax.rsqrt(x * x + squared_smoothing)
    tangent = (x * reciprocal) * tangents[0] + (reciprocal / 2) * tangents[1]
    return (x * x + squared_smoothing) * reciprocal, tangent


def _compute_logsumexp(logits: Array) -> Array:
    maximum = jax.lax.stop_gradient(logits.max(axis=1))
    return maximum + jnp.log(jnp.exp(logits - maximum[:, None]).sum(axis=1))


def build_convex_potential(
    init_batch: InitBatch,
    rng: np.random.Generator,
    *,
    hidden_size: int = 48,
    depth: int = 2,
    logsumexp_count: int = 8,
    component_count: int = 16,
    quadratic_components: bool = False,
    cone_count: int = 0,
) -> ConvexPotential:
    """Build a potential with `depth` gated layers of `hidden_size` units.

    Each of the `logsumexp_count` terms has `component_count` components. `quadratic_components`
    gives each component its own quadratic form, so that modes may differ in shape.
    """
    dim, input_size = init_batch.dim, init_batch.dim + init_batch.context_size
    hidden_size = hidden_size if depth else 0
    # Component k is the largest in the Voronoi cell of center k, and maps the cell towards it.
    centers = np.zeros((0, dim))
    for _ in range(logsumexp_count):
        centers = np.vstack([centers, compute_k_means(init_batch.data, component_count, rng)[0]])
    context_weights = np.zeros((len(centers), init_batch.context_size))
    components = np.column_stack([centers, context_weights, -(centers**2).sum(axis=1) / 2])
    arrays: dict[str, Any] = {
        "gain": np.minimum(init_batch.source_std / MIN_UNDAMPED_STD, 1),
        "root": np.eye(dim) / 2 if dim <= MAX_DENSE_QUADRATIC_DIM else np.full(dim, 0.9),
        "shift": np.zeros(dim),
        "input_layers": tuple(
            init_layer(input_size, 2 * hidden_size, rng, bias_std=0.5) for _ in range(depth)
        ),
        "log_hidden_weights": tuple(
            rng.normal(-np.log(hidden_size), 0.5, (2 * hidden_size, hidden_size))
            for _ in range(depth - 1)
        ),
        "log_gate_smoothing": tuple(np.full(hidden_size, np.log(0.5)) for _ in range(depth)),
        "squared_layer": init_layer(input_size, hidden_size, rng, scale=0.5),
        "log_readout": np.log(np.full(hidden_size, dim**0.5) / hidden_size),
        "affine_components": 0.6 * components,
        "component_roots": np.tile(0.3 * np.eye(dim).ravel(), (len(centers), 1))
        if quadratic_components
        else np.zeros((0, 0)),
        "log_temperature": np.full(logsumexp_count, np.log(0.1 * dim**0.5)),
        "cones": init_layer(input_size, cone_count * dim, rng, bias_std=0.3),
        "log_cone_weights": np.log(np.full(cone_count, 0.5) / cone_count),
        "log_cone_smoothing": np.zeros(cone_count),
    }
    return ConvexPotential(**arrays)
