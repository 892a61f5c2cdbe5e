"""Fits the affine steps of both sides jointly, so that the optimal map stays optimal."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from brenier.errors import BrenierError, log_warning
from brenier.preprocessing.moments import CONSTRAINT_TOLERANCE, Moments
from brenier.preprocessing.transforms.affine import AffineTransform, create_scaling


@dataclass(frozen=True)
class NoiseSpec:
    """The noise that a map starts from.

    Attributes:
        mean, std: those of each coordinate.
        latent_dim: the dimension, if it differs from the data's.
        is_bounded: whether it is a cube, which must stay a box.
        is_latent: whether it feeds an unconstrained generator, and so has no cost to preserve.
    """

    mean: float = 0.0
    std: float = 1.0
    latent_dim: int | None = None
    is_bounded: bool = False
    is_latent: bool = False


class Preconditioner(NamedTuple):
    """Both affine steps. `baseline` is the matrix of the Gaussian map in network coordinates."""

    source: AffineTransform
    data: AffineTransform
    potential_scale: float
    source_std: np.ndarray
    baseline: np.ndarray | None = None


def fit_preconditioner(
    data: Moments, source: Moments | NoiseSpec, scale: np.ndarray
) -> Preconditioner:
    """Return affine steps for the map that is optimal after dividing each column by `scale`."""
    if not data.correlation_root.size:
        raise BrenierError("All rows of the data are equal, so there is no variation to learn.")
    root = data.covariance_root / scale[:, None]
    column_count, dim = root.shape
    basis = np.eye(column_count) if dim == column_count else _compute_range_basis(root)
    if dim < column_count:
        log_warning(
            f"The data's {column_count} columns span {dim} dimensions: a column is constant or "
            "follows from others. Results keep that constraint."
        )
    root = basis.T @ root
    tolerance = CONSTRAINT_TOLERANCE * np.where(data.std > 0, 100 * data.std, abs(data.mean))

    def create_affine(
        scale: np.ndarray, mean: np.ndarray, forward: np.ndarray, inverse: np.ndarray
    ) -> AffineTransform:
        return AffineTransform(scale, mean / scale, basis @ forward, inverse @ basis.T, tolerance)

    if isinstance(source, NoiseSpec) and (source.is_bounded or source.is_latent):
        latent_dim, size = source.latent_dim or dim, float(np.sqrt((root**2).sum() / dim))
        left, singular_values, _ = np.linalg.svd(root / size)
        return Preconditioner(
            create_scaling(latent_dim, source.mean, source.std),
            create_affine(scale, data.mean, np.eye(dim) / size, np.eye(dim) * size),
            size * source.std,
            np.ones(latent_dim),
            (left * singular_values) @ (left.T if latent_dim == dim else np.eye(dim, latent_dim)),
        )

    source_root = np.eye(dim)
    source_scale, source_mean = np.ones(column_count), np.zeros(column_count)
    if isinstance(source, Moments):
        source_scale, source_mean = scale, source.mean
        source_root, flat_count = _complete_root(
            basis.T @ (source.covariance_root / scale[:, None]), root
        )
        if flat_count == dim:
            raise BrenierError("The source does not vary where the data does; no map joins them.")
        if flat_count:
            log_warning(
                f"The source is constant along {flat_count} of the {dim} directions in which the "
                "data varies. No map can spread it there, so transported rows will be too narrow."
            )
    to_source, to_data, std = _balance_covariances(source_root, root)
    size = float(np.sqrt(np.mean(std**2)))
    return Preconditioner(
        create_affine(source_scale, source_mean, to_data.T / size, size * to_source),
        create_affine(scale, data.mean, to_source.T / size, size * to_data),
        size**2,
        std / size,
        np.eye(dim),
    )


def compute_gaussian_map_matrix(source: Moments, data: Moments) -> np.ndarray:
    """Return the symmetric matrix of the Gaussian map, between rows with no constant column."""
    roots = (_complete_root(x.covariance_root, np.diag(x.std))[0] for x in (source, data))
    to_data = _balance_covariances(*roots)[1]
    return to_data.T @ to_data


def _compute_range_basis(root: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the range of `root`, exactly zero in constant columns."""
    order = np.argsort(-np.abs(root).max(axis=1))[: root.any(axis=1).sum()]
    basis = np.zeros_like(root)
    basis[order] = np.linalg.qr(root[order])[0]
    return basis


def _complete_root(root: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, int]:
    """Return `root` made square with the variance of `reference` in its null directions.

    The second result counts those directions. Along them, the Gaussian map is a shift.
    """
    left, singular_values, _ = np.linalg.svd(np.linalg.solve(reference, root))
    singular_values = np.pad(singular_values, (0, len(left) - len(singular_values)))
    is_null = singular_values <= 1e-9 * singular_values.max()
    return reference @ (left * np.where(is_null, 1, singular_values)), int(is_null.sum())


def _balance_covariances(
    source_root: np.ndarray, data_root: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find coordinates in which both sides have one diagonal covariance.

    Return the matrix from those coordinates to each side, and the common stds. Each matrix is the
    inverse transpose of the other, so the identity is the optimal map between the two Gaussians.
    """
    from scipy.linalg import svd

    # Triangular roots, widest column first, let the SVD resolve columns of very unequal scale.
    order = np.argsort(-np.linalg.norm(source_root, axis=1) * np.linalg.norm(data_root, axis=1))
    source, data = (
        np.linalg.qr(x[order].T).R.T[np.argsort(order)] for x in (source_root, data_root)
    )
    left, singular_values, right = svd(source.T @ data, lapack_driver="gesvd")
    std = np.sqrt(singular_values)
    return (source @ left / std).T, (data @ right.T / std).T, std
