"""Centring, scaling and preconditioning: the last step of every preprocessor."""

from typing import Any

import numpy as np

from brenier.preprocessing.transforms.base import Tensor, Transform, get_namespace
from brenier.storage.layout import register_layout


@register_layout(
    "affine", "scale", "mean", "forward_matrix", "inverse_matrix", "tolerance", "coefficients"
)
class AffineTransform(Transform):
    """(x / `scale` − `mean` − context · `coefficients`) · `forward_matrix`.

    The matrices are scalars where no rotation is needed. If `forward_matrix` has fewer columns
    than rows, the domain is an affine subspace, and the determinant is that on the subspace.

    Attributes:
        tolerance: for each column, how far from that subspace a row of the domain may lie.
    """

    scale: np.ndarray
    mean: np.ndarray
    forward_matrix: np.ndarray
    inverse_matrix: np.ndarray
    tolerance: np.ndarray
    coefficients: np.ndarray | None = None

    @property
    def input_dim(self) -> int:
        return len(self.mean)

    @property
    def output_dim(self) -> int:
        return len(self.inverse_matrix) if self.inverse_matrix.ndim else self.input_dim

    def compute_origin(self, context: Tensor) -> Tensor:
        return self.mean if self.coefficients is None else self.mean + context @ self.coefficients

    def center(self, x: Tensor, context: Tensor) -> Tensor:
        """Return the rows in the coordinates in which the map is optimal, about their origin."""
        return x / self.scale - self.compute_origin(context)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        return get_namespace(x).dot(self.center(x, context), self.forward_matrix)

    def forward_and_log_det(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        xp = get_namespace(x)
        return self.forward(x, context), xp.full(len(x), -self._compute_log_volume(xp))

    def inverse(self, y: Tensor, context: Tensor) -> Tensor:
        centered = get_namespace(y).dot(y, self.inverse_matrix)
        return (centered + self.compute_origin(context)) * self.scale

    def is_in_domain(self, x: Tensor, context: Tensor) -> Tensor:
        if self.output_dim == self.input_dim:
            return super().is_in_domain(x, context)
        centered = self.center(x, context)
        residual = (centered @ self.forward_matrix @ self.inverse_matrix - centered) * self.scale
        return (abs(residual) <= self.tolerance).all(axis=1)

    def is_well_formed(self, input_dim: int, context_size: int) -> bool:
        dim, shapes = self.output_dim, (self.forward_matrix.shape, self.inverse_matrix.shape)
        return bool(
            self.scale.shape == self.mean.shape == self.tolerance.shape == (input_dim,)
            and 0 < dim <= input_dim
            and shapes in [((), ()), ((input_dim, dim), (dim, input_dim))]
            and self.inverse_matrix.dtype == np.float64
            and (self.scale > 0).all()
            and (self.coefficients is None or self.coefficients.shape == (context_size, input_dim))
        )

    def _compute_log_volume(self, xp: Any) -> Tensor:
        """Return the log-volume of the preimage of a unit cube."""
        if not self.inverse_matrix.ndim:
            return xp.log(self.inverse_matrix * self.scale).sum()
        if self.output_dim == self.input_dim:
            return xp.linalg.slogdet(self.inverse_matrix)[1] + xp.log(self.scale).sum()
        edges = xp.asarray(self.inverse_matrix * self.scale).T
        edges = edges[xp.argsort(-abs(edges).max(axis=1))]  # Keeps QR accurate on mixed scales.
        return xp.log(abs(xp.diag(xp.linalg.qr(edges, mode="r")))).sum()


def create_scaling(dim: int, mean: Any = 0.0, std: float = 1.0) -> AffineTransform:
    """Return (x − `mean`) / `std`, with one `std` for all `dim` columns."""
    ones = np.ones(dim)
    return AffineTransform(ones, mean * ones, np.array(1 / std), np.array(std), np.zeros(dim))
