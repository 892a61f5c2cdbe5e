"""Steps for a column that is a linear function of the others, exactly or up to a residual."""

import numpy as np

from brenier.preprocessing.transforms.base import (
    LossyStep,
    Tensor,
    Transform,
    get_namespace,
    replace_columns,
)
from brenier.storage.layout import register_layout


@register_layout("linear_residual", "index", "coefficients")
class LinearResidual(Transform):
    """Subtracts `coefficients` · [row, 1] from the column `index`, whose own coefficient is 0."""

    index: int
    coefficients: np.ndarray

    def predict_column(self, x: Tensor) -> Tensor:
        return x @ self.coefficients[:-1] + self.coefficients[-1]

    def forward_and_log_det(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        residual = x[:, self.index] - self.predict_column(x)
        return replace_columns(x, {self.index: residual}), get_namespace(x).zeros(len(x))

    def inverse(self, y: Tensor, context: Tensor) -> Tensor:
        return replace_columns(y, {self.index: y[:, self.index] + self.predict_column(y)})

    def describe(self) -> dict[str, list[int]]:
        return {"derived": [self.index]}

    def is_well_formed(self, input_dim: int, context_size: int) -> bool:
        return 0 <= self.index < input_dim and self.coefficients.shape == (input_dim + 1,)


@register_layout("zero_residuals", "indices", "tolerances", "log_det")
class ZeroResiduals(LossyStep):
    """Sets the residuals of exact constraints to 0, so that the affine step drops those columns.

    Attributes:
        tolerances: the largest absolute residual of a row that satisfies each constraint.
        log_det: that of the projection from the constraints' subspace onto the other columns.
    """

    indices: tuple[int, ...]
    tolerances: np.ndarray
    log_det: float

    def forward_and_log_det(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        return self.inverse(x, context), get_namespace(x).full(len(x), self.log_det)

    def inverse(self, y: Tensor, context: Tensor) -> Tensor:
        return replace_columns(y, dict.fromkeys(self.indices, get_namespace(y).zeros(len(y))))

    def is_in_domain(self, x: Tensor, context: Tensor) -> Tensor:
        return (abs(x[:, list(self.indices)]) <= self.tolerances).all(axis=1)

    def is_well_formed(self, input_dim: int, context_size: int) -> bool:
        return self.tolerances.shape == (len(self.indices),)
