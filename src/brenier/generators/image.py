"""The potential for images: convex by construction, with memory linear in the pixel count."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.errors import BrenierError
from brenier.generators.base import Potential
from brenier.generators.initialization import compute_k_means, compute_principal_axes
from brenier.nn import InitBatch, apply_convolution, init_layer

MIN_CURVATURE = 0.01
MIN_CLUSTER_SIZE = 10  # The mean of fewer images would disclose them.
LOGIT_CLIP_RANGE = (-5.0, 4.0)  # Logits outside it are saturated, and would bias initialization.
STRIDES = (2, 2)


class ImagePotential(Potential):
    """ψ(u) = a diagonal quadratic + a logsumexp over k of bₖ·u + cₖ + Σⱼ Pₖⱼ zⱼ(u).

    Each bₖ is an image, P is positive, and the features z are convex. So ∇ψ selects a prototype
    and adds that prototype's combination of feature gradients. The features are the squares
    ½(wⱼ·u)² and, if there are `kernels`, the outputs of a convolutional input-convex network.

    Weights are scaled by √dim so that their entries are about 1 and share one learning rate.
    """

    convex: ClassVar[bool] = True

    shift: Array
    log_diagonal: Array
    prototypes: Array
    offsets: Array
    axes: Array
    log_feature_weights: Array
    log_temperature: Array
    kernels: tuple[Array, ...]
    log_kernel: Array
    pixel_statistics: Array
    size: tuple[int, int, int] = eqx.field(static=True)

    @property
    def name(self) -> str:
        return "conv" if self.kernels else "convex"

    def __call__(self, point: Array, context: Array) -> Array:
        temperature = len(point) ** 0.5 * jnp.exp(self.log_temperature)
        quadratic = (MIN_CURVATURE + jnp.exp(self.log_diagonal)) @ (point * point) / 2
        logsumexp = temperature * jax.nn.logsumexp(self.compute_logits(point) / temperature)
        return quadratic + self.shift @ point + logsumexp

    def compute_logits(self, point: Array) -> Array:
        sqrt_dim = len(point) ** 0.5
        features = (self.axes @ point) ** 2 / (2 * sqrt_dim)
        if self.kernels:
            features = jnp.append(features, self._compute_conv_features(point.reshape(self.size)))
        affine_terms = self.prototypes @ point + sqrt_dim * self.offsets
        return affine_terms + jnp.exp(self.log_feature_weights) @ features

    def transform_for_objective(self, rows: Array) -> Array:
        """Map standardized logits to pixels on [−1, 1]."""
        if not len(self.pixel_statistics):
            return rows
        mean, std = jax.lax.stop_gradient(self.pixel_statistics)
        return jnp.tanh((mean + std * rows) / 2)

    def _compute_conv_features(self, image: Array) -> Array:
        """Apply a layer with a smooth |·|, then one with a smooth ReLU and a skip connection."""
        first = jnp.sqrt(apply_convolution(self.kernels[0], image, STRIDES[0]) ** 2 + 0.3)
        hidden = apply_convolution(jnp.exp(self.log_kernel), first, STRIDES[1])
        second = hidden + apply_convolution(self.kernels[1], image, STRIDES[0] * STRIDES[1])
        return second + jnp.sqrt(second**2 + 0.3)


def build_image_potential(
    init_batch: InitBatch,
    rng: np.random.Generator,
    *,
    prototype_count: int = 64,
    local_axis_count: int = 10,
    shared_axis_count: int = 64,
    channel_count: int = 0,
    has_source: bool = False,
) -> ImagePotential:
    """Initialize as a mixture of factor analyzers: k-means centers, each with its principal axes.

    A `channel_count` above 0 adds the convolutional features. With `has_source`, the initial map
    is close to the identity instead.
    """
    image_spec = init_batch.image_spec
    if image_spec is None:
        raise BrenierError("generator='conv' needs images; choose 'convex' for a table.")
    rows, sqrt_dim = init_batch.data, init_batch.dim**0.5
    if len(image_spec.pixel_statistics):
        mean, std = image_spec.pixel_statistics
        rows = rows.clip(*((bound - mean) / std for bound in LOGIT_CLIP_RANGE)).astype(np.float32)
    centers, labels = _find_large_clusters(rows, prototype_count, rng)
    residuals, cluster_count = rows - centers[labels], len(centers)
    axes = []
    weights = np.full((cluster_count, cluster_count * local_axis_count + shared_axis_count), 1e-3)
    for k in range(cluster_count):
        is_member = labels == k
        local_axes, stds = compute_principal_axes(residuals[is_member], local_axis_count, rng)
        residuals[is_member] -= residuals[is_member] @ local_axes.T @ local_axes
        axes.append(local_axes)
        weights[k, k * local_axis_count : (k + 1) * local_axis_count] += 0.7 * stds / sqrt_dim
    shared_axes, stds = compute_principal_axes(residuals, shared_axis_count, rng)
    weights[:, cluster_count * local_axis_count :] += 0.8 * stds / sqrt_dim

    kernels: tuple[np.ndarray, ...] = ()
    log_kernel = np.zeros((0, 0))
    if channel_count:
        height, width, input_channels = image_spec.size
        total_stride = STRIDES[0] * STRIDES[1]
        kernels = tuple(
            init_layer(4 * stride**2 * input_channels, channel_count, rng)
            for stride in (STRIDES[0], total_stride)
        )
        fan_in = 4 * STRIDES[1] ** 2 * channel_count
        log_kernel = rng.normal(-np.log(fan_in), 0.5, (channel_count, fan_in + 1))
        feature_count = -(-height // total_stride) * -(-width // total_stride) * channel_count
        weights = np.hstack([weights, np.full((cluster_count, feature_count), 0.01)])
    scale = 0.02 if has_source else 1
    arrays: dict[str, Any] = {
        "shift": np.zeros(init_batch.dim),
        "log_diagonal": np.full(init_batch.dim, np.log(1 if has_source else 0.03)),
        "prototypes": scale * centers,
        "offsets": np.zeros(cluster_count),
        "axes": sqrt_dim * np.vstack([*axes, shared_axes]),
        "log_feature_weights": np.log(scale * weights),
        "log_temperature": np.array(np.log(0.1)),
        "kernels": kernels,
        "log_kernel": log_kernel,
        "pixel_statistics": image_spec.pixel_statistics,
    }
    potential = ImagePotential(**arrays, size=image_spec.size)
    logits = np.asarray(_compute_batch_logits(potential, init_batch.source), np.float64)
    offsets = 0.1 * _solve_offsets(logits / (0.1 * sqrt_dim), np.bincount(labels) / len(labels))
    return eqx.tree_at(lambda p: p.offsets, potential, offsets)


@eqx.filter_jit
def _compute_batch_logits(potential: ImagePotential, points: Any) -> Array:
    return jax.vmap(potential.compute_logits)(points)


def _find_large_clusters(
    rows: np.ndarray, cluster_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Run k-means, then drop clusters of fewer than `MIN_CLUSTER_SIZE` distinct rows."""
    centers, labels = compute_k_means(rows, cluster_count, rng)
    projection = rng.standard_normal(size=(rows.shape[1],))
    distinct_indices = np.unique(rows.astype(np.float64) @ projection, return_index=True)[1]
    sizes = np.bincount(labels[distinct_indices], minlength=cluster_count)
    is_large = sizes >= min(MIN_CLUSTER_SIZE, int(sizes.max()))
    return compute_k_means(rows, centers[is_large], rng, iteration_count=1)


def _solve_offsets(logits: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Find offsets with which the mean softmax of `logits` is `fractions` (Sinkhorn iteration)."""
    from scipy.special import softmax

    offsets = -logits.mean(axis=0)
    for _ in range(60):
        actual_fractions = softmax(logits + offsets, axis=1).mean(axis=0)
        offsets += np.log((fractions + 1e-9) / (actual_fractions + 1e-9))
    return offsets
