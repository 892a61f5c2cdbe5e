"""GroupSort networks (Anil et al., 2019), which are 1-Lipschitz in the Euclidean norm."""

from itertools import pairwise
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.errors import BrenierError, require_choice
from brenier.nn import InitBatch


class GroupSortNetwork(eqx.Module):
    """Linear layers of norm 1, with each pair of units replaced by its maximum and minimum.

    `constraint` is "spectral" (orthonormal matrices, by Björck's iteration) or "rows" (first
    layer rows of ℓ₂ norm 1, later rows of ℓ₁ norm 1: the class of the universality theorem).
    """

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]
    constraint: str = eqx.field(static=True)

    def __call__(self, row: Array) -> Array:
        matrices = self.compute_normalized_weights()
        for matrix, bias in zip(matrices[:-1], self.biases, strict=True):
            a, b = jnp.split(row @ matrix.T + bias, 2)  # Pairs unit i with i + hidden_size / 2.
            row = jnp.concatenate([jnp.maximum(a, b), jnp.minimum(a, b)])
        return row @ matrices[-1].T

    def compute_normalized_weights(self) -> tuple[Array, ...]:
        """Return the matrices that the forward pass applies.

        Training keeps `weights` on the constraint set, so normalization changes them little. Its
        derivative projects the gradient on the tangent space of that set.
        """
        if self.constraint == "spectral":
            return tuple(map(_apply_bjorck_step, self.weights))
        first, *later = self.weights
        first = first / jnp.linalg.norm(first, axis=1, keepdims=True)
        return (first, *(weight / jnp.abs(weight).sum(axis=1, keepdims=True) for weight in later))

    def project_weights(self) -> GroupSortNetwork:
        """Return the network with `weights` projected on the constraint set, after an update."""
        if self.constraint == "rows":
            weights = self.compute_normalized_weights()
        else:
            weights = tuple(map(_orthonormalize_matrix, self.weights))
        return GroupSortNetwork(weights, self.biases, self.constraint)

    def compute_lipschitz_bound(self) -> float:
        """Return the product of the exact operator norms of the normalized weights."""
        matrices = [np.asarray(matrix, np.float64) for matrix in self.compute_normalized_weights()]
        if self.constraint == "spectral":
            return float(np.prod([np.linalg.norm(matrix, 2) for matrix in matrices]))
        first_norm = np.linalg.norm(matrices[0], axis=1).max()
        later_norms = [np.abs(matrix).sum(axis=1).max() for matrix in matrices[1:]]
        return float(first_norm * np.prod(later_norms) * np.sqrt(len(matrices[-1])))


def _compute_gram_matrix(matrix: Array) -> Array:
    return matrix.T @ matrix if matrix.shape[0] > matrix.shape[1] else matrix @ matrix.T


def _apply_bjorck_step(matrix: Array) -> Array:
    """Apply one orthonormalization step. Singular values up to 2 are mapped to at most 1."""
    gram = _compute_gram_matrix(matrix)
    is_tall = matrix.shape[0] > matrix.shape[1]
    return 1.5 * matrix - 0.5 * (matrix @ gram if is_tall else gram @ matrix)


def _orthonormalize_matrix(matrix: Array) -> Array:
    """Scale `matrix` into the convergence region of Björck's iteration, and apply two steps."""
    squared_norm_bound = jnp.abs(_compute_gram_matrix(matrix)).sum(axis=1).max()
    scaled = matrix * jnp.minimum(1, jnp.sqrt(2 / squared_norm_bound))
    return _apply_bjorck_step(_apply_bjorck_step(scaled))


def build_groupsort_network(
    sizes: list[int], rng: np.random.Generator, constraint: str = "spectral", bias_std: float = 0.5
) -> GroupSortNetwork:
    """Build a network whose input, hidden and output sizes are `sizes`."""
    require_choice("constraint", constraint, ["spectral", "rows"])
    if any(size % 2 for size in sizes[1:-1]):
        raise BrenierError(f"GroupSort requires even hidden sizes; got {sizes[1:-1]}.")
    weights: list[Any] = []
    for input_size, output_size in pairwise(sizes):
        shape = (output_size, input_size)
        left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
        weight = left @ right
        if constraint == "rows" and weights and output_size > 1:
            # A row of ℓ₁ norm 1 preserves the input's magnitude only if one entry dominates.
            weight = 0.01 * weight + rng.permutation(np.eye(*shape))
        weights.append(weight)
    biases: Any = tuple(rng.normal(0, bias_std, size) for size in sizes[1:-1])
    return GroupSortNetwork(tuple(weights), biases, constraint)


def build_groupsort_critic(
    init_batch: InitBatch,
    rng: np.random.Generator,
    *,
    hidden_size: int = 32,
    depth: int = 5,
    constraint: str = "spectral",
    bias_std: float = 0.1,
) -> GroupSortNetwork:
    """Build a critic with `depth` hidden layers of `hidden_size` units."""
    sizes = [init_batch.dim + init_batch.context_size, *[hidden_size] * depth, 1]
    return build_groupsort_network(sizes, rng, constraint, bias_std)
