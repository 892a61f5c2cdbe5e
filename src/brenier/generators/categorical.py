"""The distribution of a table's categories: a multinomial regression of each on those before it."""

import warnings
from dataclasses import dataclass
from typing import cast

import numpy as np

from brenier.errors import BrenierError
from brenier.preprocessing.columns.categorical import CategoricalColumn
from brenier.preprocessing.conditions import Conditions
from brenier.storage.layout import register_layout

CANDIDATE_COUNT = 2**16  # Draws at once, where a fixed category depends on one that is drawn.
MAX_REGRESSION_ROW_COUNT = 50_000
INVERSE_RIDGE_STRENGTH = 30


@register_layout("category_regressions", "coefficients")
@dataclass(frozen=True, eq=False)
class CategoryRegressions:
    """For each drawn condition, the logits' intercepts, then their coefficients on the context."""

    coefficients: tuple[np.ndarray, ...] = ()

    @classmethod
    def fit(
        cls, conditions: Conditions, codes: np.ndarray, weights: np.ndarray | None
    ) -> CategoryRegressions:
        weights = np.ones(len(codes)) if weights is None else weights / weights.mean()
        indices = range(conditions.given_count, len(conditions.columns))
        return cls(tuple(_fit_column(conditions, codes, j, weights) for j in indices))

    def compute_log_prob(self, conditions: Conditions, codes: np.ndarray) -> np.ndarray:
        """Return the log-probability of each row's drawn categories."""
        total, context = np.zeros(len(codes)), conditions.compute_context(codes)
        for j in range(conditions.given_count, len(conditions.columns)):
            log_probs = self._compute_log_probs(conditions, codes, context, j)
            total += log_probs[np.arange(len(codes)), codes[:, j].astype(int)]
        return total

    def sample(
        self, conditions: Conditions, codes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return `codes` with each NaN drawn, given the others."""
        codes = codes.copy()
        for group in conditions.one_hot_groups:  # An active column determines the others.
            values = codes[:, group.indices]
            is_determined = (values == 1).any(axis=1, keepdims=True)
            codes[:, group.indices] = np.where(is_determined, np.nan_to_num(values), values)
        is_drawn = np.isnan(codes).any(axis=0)
        if not (is_drawn[:-1] & ~is_drawn[1:]).any():
            codes, log_weights = self._sample_in_order(conditions, codes, rng)
            _require_possible(log_weights)
            return codes
        # A fixed category is evidence on earlier ones, so resample candidates by importance.
        patterns, inverse = np.unique(np.nan_to_num(codes, nan=np.inf), axis=0, return_inverse=True)
        patterns = np.where(np.isinf(patterns), np.nan, patterns)
        trial_count = max(CANDIDATE_COUNT // len(patterns), 256)
        for start in range(0, len(patterns), size := CANDIDATE_COUNT // trial_count):
            candidates = np.repeat(patterns[start : start + size], trial_count, axis=0)
            candidates, log_weights = self._sample_in_order(conditions, candidates, rng)
            log_weights = log_weights.reshape(-1, trial_count)
            _require_possible(log_weights.max(axis=1))
            weights = np.exp(log_weights - np.logaddexp.reduce(log_weights, axis=1, keepdims=True))
            rows = np.flatnonzero((start <= inverse) & (inverse < start + size))
            points = inverse[rows] - start + rng.uniform(1e-9, 1 - 1e-9, len(rows))
            codes[rows] = candidates[np.searchsorted(np.cumsum(weights), points)]
        return codes

    def _sample_in_order(
        self, conditions: Conditions, codes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the completed codes, and the log-probability of the categories that were fixed."""
        codes, log_weights = codes.copy(), np.zeros(len(codes))
        context = conditions.compute_context(codes)
        offsets = np.cumsum([0, *(column.feature_count for column in conditions.columns)])
        for j in range(conditions.given_count, len(conditions.columns)):
            log_probs = self._compute_log_probs(conditions, codes, context, j)
            is_drawn = np.isnan(codes[:, j])
            choices = (log_probs + rng.gumbel(size=log_probs.shape)).argmax(axis=1)
            codes[:, j] = np.where(is_drawn, choices, codes[:, j])
            context[:, offsets[j] : offsets[j + 1]] = conditions.columns[j].compute_features(
                codes[:, j]
            )
            selected = log_probs[np.arange(len(codes)), codes[:, j].astype(int)]
            log_weights += np.where(is_drawn, 0, selected)
        return codes, log_weights

    def _compute_log_probs(
        self, conditions: Conditions, codes: np.ndarray, context: np.ndarray, index: int
    ) -> np.ndarray:
        coefficients = self.coefficients[index - conditions.given_count]
        logits = coefficients[0] + context[:, : len(coefficients) - 1] @ coefficients[1:]
        for group in conditions.one_hot_groups:
            if index in group.indices:
                has_active = (codes[:, group.start : index] == 1).any(axis=1)
                logits[has_active, 1] = -np.inf
                logits[~has_active & (group.is_exhaustive and index == group.stop - 1), 0] = -np.inf
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def _require_possible(log_weights: np.ndarray) -> None:
    if np.isneginf(log_weights).any():
        raise BrenierError(
            "`given` sets a group of one-hot columns as no row of the data has them; turn on one."
        )


def _fit_column(
    conditions: Conditions, codes: np.ndarray, index: int, weights: np.ndarray
) -> np.ndarray:
    """Rare strings take the regression of the most frequent, or it would reveal their rows."""
    column, labels = cast(CategoricalColumn, conditions.columns[index]), codes[:, index].astype(int)
    is_protected = [isinstance(c, str) and not column.is_declared for c in column.categories]
    classes = np.where(is_protected, column.feature_indices, np.arange(column.feature_count))
    classes = np.unique(classes, return_inverse=True)[1]
    totals = np.bincount(labels, weights, column.feature_count).clip(1e-3 * weights.min())
    coefficients = _fit_regression(conditions, codes[:, :index], classes[labels], weights)[
        :, classes
    ]
    coefficients[0] += np.log(totals / np.bincount(classes, totals)[classes])
    return coefficients


def _fit_regression(
    conditions: Conditions, codes: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    totals = np.bincount(labels, weights)
    if not codes.shape[1] or len(totals) < 2:
        return np.log(totals / totals.sum())[None]
    import pandas as pd
    from sklearn.linear_model import LogisticRegression

    # Equal rows are merged, and the others subsampled evenly within each class.
    frame = pd.DataFrame(np.column_stack([labels, codes]))
    inverse = frame.groupby(list(frame.columns)).ngroup().to_numpy()
    rows = frame.to_numpy()[np.unique(inverse, return_index=True)[1]]
    is_kept = np.arange(len(rows)) % -(-len(rows) // MAX_REGRESSION_ROW_COUNT) == 0
    is_kept[np.unique(rows[:, 0], return_index=True)[1]] = True
    weights = INVERSE_RIDGE_STRENGTH * np.bincount(np.cumsum(is_kept)[inverse] - 1, weights)
    regression = LogisticRegression(tol=1e-6, max_iter=5000)
    with warnings.catch_warnings():
        # After merging, there may be few rows per class, which scikit-learn takes for a mistake.
        warnings.filterwarnings("ignore", "The number of unique classes")
        regression.fit(conditions.compute_context(rows[is_kept, 1:]), rows[is_kept, 0], weights)
    coefficients = np.vstack([regression.intercept_, regression.coef_.T])
    return coefficients if len(totals) > 2 else np.hstack([0 * coefficients, coefficients])
