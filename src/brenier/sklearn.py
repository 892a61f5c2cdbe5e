"""scikit-learn estimators that wrap `brenier.fit`. See docs/scikit-learn.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import make_dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import exceptions
from sklearn.base import BaseEstimator, DensityMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from brenier.config.options import OPTION_SPECS
from brenier.errors import BrenierError, require_count
from brenier.fitting import fit
from brenier.model import Model
from brenier.training import RunStatus

__all__ = ["BrenierDensity", "BrenierTransport", "InputError", "InputTypeError", "NotFittedError"]


class InputError(BrenierError, ValueError):
    """Raised for invalid rows, weights or estimator parameters.

    Example:
        >>> BrenierDensity().fit([[0.0], [1.5]], sample_weight=[1.0])
        Traceback (most recent call last):
        brenier.sklearn.InputError: sample_weight has shape (1,); expected (2,), one weight per row.
    """


class InputTypeError(BrenierError, TypeError):
    """Raised for an input of an unsupported type, such as a sparse matrix.

    Example:
        >>> from scipy import sparse
        >>> BrenierDensity().fit(sparse.eye_array(3))
        Traceback (most recent call last):
        brenier.sklearn.InputTypeError: Sparse data was passed for X, ...
    """


class NotFittedError(BrenierError, exceptions.NotFittedError):
    """Raised if a method is called before `fit`, or after a failed `fit`.

    Example:
        >>> BrenierDensity().sample()
        Traceback (most recent call last):
        brenier.sklearn.NotFittedError: This BrenierDensity instance is not fitted yet. ...
    """


@contextmanager
def _convert_errors() -> Iterator[None]:
    """Re-raise errors as types that subclass both `BrenierError` and scikit-learn's type."""
    try:
        yield
    except InputError, InputTypeError, NotFittedError:
        raise
    except exceptions.NotFittedError as error:
        raise NotFittedError(str(error)) from error
    except (BrenierError, ValueError) as error:
        raise InputError(str(error)) from error
    except TypeError as error:
        raise InputTypeError(str(error)) from error


_PARAMETER_NAMES = [name for name, spec in OPTION_SPECS.items() if spec.in_estimators]
_Parameters: Any = make_dataclass(
    "_Parameters",
    [(name, Any, None) for name in [*_PARAMETER_NAMES, "random_state"]],
    eq=False,
    repr=False,
    kw_only=True,
    module=__name__,
)


class _Estimator(_Parameters, BaseEstimator):
    """Base class with the parameters and the input validation of both estimators."""

    model_: Model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _validate_training_rows(self, X: Any) -> Any:
        """Delete `model_`, so that a failed fit leaves no stale model, and validate `X`."""
        self.__dict__.pop("model_", None)
        return self._attach_feature_names(validate_data(self, X, ensure_min_samples=2))

    def _fit_model(self, data: Any, source: Any = None, **weights: np.ndarray | None) -> Self:
        options = self.get_params(deep=False)
        options["seed"] = _convert_to_seed(options.pop("random_state"))
        # Explicit `columns` disable the automatic exclusion of identifier columns.
        options["columns"] = getattr(self, "feature_names_in_", None)
        explicit_options = {
            name: value for name, value in (options | weights).items() if value is not None
        }
        model = fit(data, source, progress=False, **explicit_options)
        if model.record["stopped"] == RunStatus.INTERRUPTED:
            raise KeyboardInterrupt  # `fit` caught it, but it must also abort a parameter search.
        self.model_ = model
        return self

    def _validate_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._attach_feature_names(validate_data(self, X, reset=False))

    def _attach_feature_names(self, rows: np.ndarray) -> Any:
        """Return `rows` as floats, in a data frame if `feature_names_in_` is set."""
        rows = np.asarray(rows, np.float32 if rows.dtype == np.float32 else np.float64)
        names = getattr(self, "feature_names_in_", None)
        return rows if names is None else pd.DataFrame(rows, columns=names)

    def _validate_target_rows(self, rows: Any, input_name: str) -> Any:
        """Validate `rows` against the features of X. Either of them may lack feature names."""
        validated = check_array(rows, input_name=input_name, estimator=self)
        if validated.shape[1] != self.n_features_in_:
            raise InputError(
                f"{input_name} has {validated.shape[1]} features, but {type(self).__name__} is "
                f"expecting {self.n_features_in_}; pass the same features as X in fit."
            )
        expected_names = list(getattr(self, "feature_names_in_", []))
        actual_names = list(getattr(rows, "columns", []))
        has_names = any(isinstance(name, str) for name in actual_names)
        if expected_names and has_names and actual_names != expected_names:
            raise InputError(
                f"{input_name} has columns {actual_names}; expected {expected_names}, in order."
            )
        return self._attach_feature_names(validated)


class BrenierDensity(DensityMixin, _Estimator):
    """Density estimator: the pushforward of noise under the optimal transport map to the data.

    Parameters are keyword-only, and are validated by `fit`.

    Args:
        random_state: the `seed` of `brenier.fit`, as an integer or a `RandomState`.
        **options: the options of `brenier.fit` that docs/scikit-learn.md lists. None, the default
            of each parameter, selects the default of `brenier.fit`.

    Attributes:
        model_: the fitted `brenier.Model`, which also provides `rank`, `region` and `save`.

    Example:
        >>> density = BrenierDensity(coordinates="raw").fit([[0.0], [1.5], [2.5]])
        >>> density.sample(2, random_state=0).shape
        (2, 1)
    """

    @_convert_errors()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Estimate the density of `X`.

        Args:
            X: finite numbers, of shape (n_samples, n_features).
            y: ignored.
            sample_weight: one nonnegative weight per row.

        Returns:
            The estimator.

        Raises:
            InputError: if the rows, the weights or a parameter are invalid.

        Example:
            >>> BrenierDensity().fit([[0.0], [1.5], [2.5]]).n_features_in_
            1
        """
        rows = self._validate_training_rows(X)
        return self._fit_model(
            rows, weights=_validate_weights(sample_weight, len(rows), "sample_weight")
        )

    @_convert_errors()
    def score_samples(self, X: Any) -> np.ndarray:
        """Compute each row's log-density.

        Args:
            X: rows with the features seen in `fit`.

        Returns:
            One value per row, in nats and in the units of `X`.

        Raises:
            NotFittedError: if the estimator is not fitted.
            InputError: if `X` has different features or non-finite values.

        Example:
            >>> BrenierDensity().fit([[-1.0], [0.0], [1.0]]).score_samples([[0.0]]).shape
            (1,)
        """
        rows = self._validate_rows(X)
        return np.array(self.model_.log_prob(rows))

    @_convert_errors()
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the mean of `score_samples`.

        Args:
            X: rows with the features seen in `fit`.
            y: ignored.
            sample_weight: one nonnegative weight per row, for a weighted mean.

        Returns:
            The mean log-density in nats.

        Raises:
            NotFittedError: if the estimator is not fitted.
            InputError: as in `score_samples`, or if `sample_weight` is invalid.

        Example:
            >>> density = BrenierDensity().fit([[0.0], [1.5], [2.5]])
            >>> density.score([[1.0]]) > density.score([[9.0]])
            True
        """
        scores = self.score_samples(X)
        weights = _validate_weights(sample_weight, len(scores), "sample_weight")
        if weights is None:
            return float(scores.mean())
        # Mask the zero-weight rows, since 0 * -inf is NaN.
        return float(np.average(np.where(weights > 0, scores, 0), weights=weights))

    @_convert_errors()
    def sample(self, n_samples: int = 1, random_state: Any = None, given: Any = None) -> np.ndarray:
        """Sample rows from the fitted density.

        Args:
            n_samples: the number of rows.
            random_state: a seed or a `RandomState`. By default, each call uses a new seed.
            given: as in `Model.sample`.

        Returns:
            An array of shape (n_samples, n_features).

        Raises:
            NotFittedError: if the estimator is not fitted.
            InputError: if an argument is invalid, or if `given` lacks a condition column.

        Example:
            >>> BrenierDensity().fit([[0.0], [1.5], [2.5]]).sample(4, random_state=0).shape
            (4, 1)
        """
        check_is_fitted(self)
        rows = self.model_.sample(n_samples, _convert_to_seed(random_state), given)
        names = getattr(self, "feature_names_in_", None)
        return np.array(rows if names is None else rows[names], np.float64)


class BrenierTransport(OneToOneFeatureMixin, TransformerMixin, _Estimator):
    """Transformer that applies the optimal transport map to a target sample, or to noise.

    `target` is an argument of `fit`, so that a `Pipeline` with `transform_input=["target"]` applies
    the same preceding steps to it as to X.

    Args:
        random_state, **options: as in `BrenierDensity`.

    Attributes:
        model_: the fitted `brenier.Model`. Its source is X if `target` was passed, otherwise noise.

    Example:
        >>> rows = np.random.default_rng(0).normal(size=(20, 1))
        >>> transported = BrenierTransport().fit_transform(rows, target=rows + 5)
        >>> np.allclose(transported, rows + 5, atol=1e-3)
        True
    """

    __metadata_request__fit: ClassVar = {"target": True, "target_weight": True}

    @_convert_errors()
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        target: Any = None,
        target_weight: Any = None,
    ) -> Self:
        """Fit the transport map from `X` to `target`.

        Args:
            X: finite numbers, of shape (n_samples, n_features).
            y: ignored.
            sample_weight, target_weight: one nonnegative weight per row of `X` and of `target`.
            target: a sample with the features of `X`. By default, standard normal noise.

        Returns:
            The estimator.

        Raises:
            InputError: if the rows, the weights or a parameter are invalid.

        Example:
            >>> BrenierTransport().fit([[0.0], [2.0]], target=[[5.0], [7.0]]).n_features_in_
            1
        """
        rows = self._validate_training_rows(X)
        weights = _validate_weights(sample_weight, len(rows), "sample_weight")
        if target is None:
            if target_weight is not None:
                raise InputError("target_weight needs a target; pass target, or use sample_weight.")
            return self._fit_model(rows, weights=weights)
        target = self._validate_target_rows(target, "target")
        target_weight = _validate_weights(target_weight, len(target), "target_weight")
        return self._fit_model(target, rows, weights=target_weight, source_weights=weights)

    @_convert_errors()
    def transform(self, X: Any) -> np.ndarray:
        """Apply the transport map from the distribution of X to the target distribution.

        Args:
            X: rows with the features seen in `fit`.

        Returns:
            The transported rows.

        Raises:
            NotFittedError: if the estimator is not fitted.
            InputError: if `X` has different features, or violates a declared bound or an exact
                linear constraint.

        Example:
            >>> rows = np.random.default_rng(0).normal(size=(20, 1))
            >>> transport = BrenierTransport().fit(rows, target=rows + 5)
            >>> transport.transform([[1.0]]).round(3).tolist()
            [[6.0]]
        """
        rows = self._validate_rows(X)
        apply_map = self.model_.transport if self.model_.noise is None else self.model_.inverse
        return np.array(apply_map(rows), np.float64)

    @_convert_errors()
    def inverse_transform(self, X: Any) -> np.ndarray:
        """Apply the inverse transport map to rows of the target distribution.

        Args:
            X: rows with the features seen in `fit`.

        Returns:
            The rows that `transform` maps to `X`.

        Raises:
            NotFittedError: if the estimator is not fitted.
            InputError: as in `transform`.

        Example:
            >>> rows = np.random.default_rng(0).normal(size=(20, 1))
            >>> transport = BrenierTransport().fit(rows, target=rows + 5)
            >>> transport.inverse_transform([[6.0]]).round(3).tolist()
            [[1.0]]
        """
        check_is_fitted(self)
        apply_map = self.model_.inverse if self.model_.noise is None else self.model_.transport
        return np.array(apply_map(self._validate_target_rows(X, "X")), np.float64)

    @_convert_errors()
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the output feature names, which equal the input feature names.

        Args:
            input_features: names to validate against the features seen in `fit`.

        Returns:
            One name per feature.

        Raises:
            NotFittedError: if the estimator is not fitted.
            InputError: if `input_features` differs from the features seen in `fit`.

        Example:
            >>> BrenierTransport().fit([[0.0], [1.5], [2.5]]).get_feature_names_out().tolist()
            ['x0']
        """
        check_is_fitted(self)
        return super().get_feature_names_out(input_features)


def _validate_weights(weights: Any, row_count: int, input_name: str) -> np.ndarray | None:
    if weights is None:
        return None
    weights = np.asarray(weights, np.float64)
    if weights.shape != (row_count,):
        raise InputError(
            f"{input_name} has shape {weights.shape}; expected ({row_count},), one weight per row."
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError(f"{input_name} must be finite, nonnegative and not all zero.")
    return weights


def _convert_to_seed(random_state: Any) -> int | None:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is not None:
        require_count("random_state", random_state, minimum=0)
    return random_state
