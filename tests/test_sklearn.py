"""The scikit-learn estimators. Most fits use under 50 rows, so no network is compiled."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse, stats
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import brenier
from brenier.sklearn import BrenierDensity, BrenierTransport

TRANSPORT_EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Weights are not equivalent to repeated rows: covariance shrinkage, the marginal "
        "transforms and the validation split depend on the row count."
    ),
}


def disable_training(monkeypatch):
    """Force the linear map, which has the same interface and needs no compilation per shape."""
    monkeypatch.setattr("brenier.fitting.trainer.MIN_ROW_COUNT", 1000)


def get_expected_failures(estimator):
    return TRANSPORT_EXPECTED_FAILURES if isinstance(estimator, BrenierTransport) else {}


@estimator_checks.parametrize_with_checks(
    [BrenierDensity(steps=2), BrenierTransport(steps=2)],
    expected_failed_checks=get_expected_failures,
    xfail_strict=True,
)
def test_estimator_checks(estimator, check, monkeypatch):
    if check.func.__name__ != "check_fit_idempotent":
        disable_training(monkeypatch)
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
    ],
)
def test_feature_name_and_set_output_checks(check, monkeypatch):
    disable_training(monkeypatch)
    getattr(estimator_checks, check)("BrenierTransport", BrenierTransport())


def create_rows(row_count=40, seed=0, shift=0.0):
    return np.random.default_rng(seed).normal(size=(row_count, 2)) @ [[2, 1], [0, 1]] + shift


def create_frame(rows):
    return pd.DataFrame(rows, columns=["a", "b"], index=np.arange(len(rows))[::-1])


def test_pickled_density_estimator_matches_brenier_fit():
    rng = np.random.default_rng(0)
    rows = rng.choice([-1.0, 1.0], (180, 1)) + 0.15 * rng.normal(size=(180, 2))
    options = {"coordinates": "standardized", "steps": 300}
    density = pickle.loads(pickle.dumps(BrenierDensity(random_state=3, **options).fit(rows)))
    model = brenier.fit(rows, seed=3, **options)
    assert density.model_.record["fallback"] is None
    np.testing.assert_array_equal(density.score_samples(rows), model.log_prob(rows))
    gaussian = stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T))
    assert density.score(rows) > gaussian.logpdf(rows).mean() + 0.3


def test_sample_weight_applies_to_fit_and_score():
    rows, weights = create_rows(), np.arange(40.0)
    density = BrenierDensity(coordinates="raw").fit(rows, sample_weight=weights)
    transported_origin = density.model_.transport(np.zeros((1, 2)))[0]
    np.testing.assert_allclose(
        transported_origin, np.average(rows, axis=0, weights=weights), atol=1e-5
    )
    expected = np.average(density.score_samples(rows), weights=weights)
    assert density.score(rows, sample_weight=weights) == pytest.approx(expected)


def test_score_ignores_zero_weight_rows_outside_support():
    density = BrenierDensity(bounds={"a": (-20, 20)}).fit(create_frame(create_rows()))
    rows = create_frame([[0.0, 0.0], [30.0, 0.0]])
    assert density.score(rows) == -np.inf
    assert density.score(rows, sample_weight=[1, 0]) == density.score_samples(rows)[0]


def test_sample_is_seeded_by_random_state():
    density = BrenierDensity().fit(create_frame(create_rows()))
    assert density.sample().shape == (1, 2)
    np.testing.assert_array_equal(density.sample(5, 1), density.sample(5, 1))
    random_state = np.random.RandomState(0)
    assert (density.sample(5, random_state) != density.sample(5, random_state)).all()


@pytest.mark.parametrize(("convert_rows", "given"), [(np.asarray, 0), (create_frame, "a")])
def test_condition_columns_preserve_index_and_values(convert_rows, given):
    rows = convert_rows(create_rows())
    assert (BrenierDensity(given=given).fit(rows).sample(3, given=1.5)[:, 0] == 1.5).all()
    transported = BrenierTransport(given=given).fit_transform(rows)
    np.testing.assert_array_equal(transported[:, 0], create_rows()[:, 0])
    assert abs(np.corrcoef(transported.T)[0, 1]) < 0.05


def test_columns_are_not_excluded_by_name():
    rows = pd.DataFrame({"Unnamed: 0": np.arange(40), "b": create_rows()[:, 1]})
    assert BrenierDensity().fit(rows).sample(3).shape == (3, 2)


@pytest.mark.parametrize("target", [None, create_rows(30, 1, shift=5.0)[:, ::-1]])
def test_transform_matches_target_moments_and_is_invertible(target):
    rows, transport = create_rows(), BrenierTransport(coordinates="raw")
    transported = transport.fit_transform(rows, target=target)
    mean, covariance = (0, np.eye(2)) if target is None else (target.mean(0), np.cov(target.T))
    np.testing.assert_allclose(transported.mean(axis=0), mean, atol=1e-5)
    # The tolerance allows for covariance shrinkage.
    np.testing.assert_allclose(np.cov(transported.T), covariance, rtol=0.1, atol=0.1)
    np.testing.assert_allclose(transport.inverse_transform(transported), rows, atol=1e-5)


def test_sample_weight_and_target_weight_apply_independently():
    rows, target, source_weights, target_weights = (
        create_rows(),
        create_rows(30, 1),
        np.arange(40.0),
        np.arange(30.0) ** 2,
    )
    transported = BrenierTransport().fit_transform(
        rows, sample_weight=source_weights, target=target, target_weight=target_weights
    )
    expected = np.average(target, axis=0, weights=target_weights)
    np.testing.assert_allclose(
        np.average(transported, axis=0, weights=source_weights), expected, atol=1e-5
    )


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_pipeline_applies_preceding_steps_to_target(output):
    rows, target = create_frame(create_rows()), create_frame(create_rows(30, 1, shift=5.0))
    with sklearn.config_context(enable_metadata_routing=True, transform_output=output):
        steps = StandardScaler(), PCA(), BrenierTransport()
        pipeline = make_pipeline(*steps, transform_input=["target"]).fit(rows, target=target)
        transported = pipeline.transform(rows)
        in_original_units = pipeline[:-1].inverse_transform(transported)
    np.testing.assert_allclose(in_original_units.mean(axis=0), target.mean(), atol=1e-5)
    if output == "pandas":
        assert list(transported.columns) == ["pca0", "pca1"] and transported.index.equals(
            rows.index
        )


def test_grid_search_routes_target_to_intermediate_step():
    rows, target = create_rows(), create_rows(30, 1, shift=5.0)
    with sklearn.config_context(enable_metadata_routing=True):
        steps = StandardScaler(), BrenierTransport(), LinearRegression()
        pipeline = make_pipeline(*steps, transform_input=["target"])
        grid = {"breniertransport__coordinates": ["raw", "standardized"]}
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
        best_pipeline = search.fit(rows, rows.sum(axis=1), target=target).best_estimator_
        transported = best_pipeline[0].inverse_transform(best_pipeline[:2].transform(rows))
    np.testing.assert_allclose(transported.mean(axis=0), target.mean(axis=0), atol=1e-5)


def test_parallel_and_serial_grid_search_scores_are_equal():
    def compute_search_scores(n_jobs):
        grid = {"coordinates": ["raw", "marginal"]}
        search = GridSearchCV(BrenierDensity(), grid, cv=2, n_jobs=n_jobs, error_score="raise")
        return search.fit(create_rows(), sample_weight=np.arange(1.0, 41)).cv_results_[
            "mean_test_score"
        ]

    np.testing.assert_allclose(compute_search_scores(2), compute_search_scores(None))


def fit_transport():
    return BrenierTransport().fit(create_frame(create_rows()))


@pytest.mark.parametrize(
    ("call", "error_type", "message"),
    [
        (lambda: BrenierDensity().sample(), NotFittedError, "not fitted"),
        (lambda: BrenierDensity().score(create_rows()), NotFittedError, "not fitted"),
        (lambda: BrenierTransport().inverse_transform(create_rows()), NotFittedError, "not fitted"),
        (lambda: BrenierDensity().fit(sparse.csr_array(create_rows())), TypeError, "dense"),
        (lambda: BrenierDensity().fit(create_rows() * np.nan), ValueError, "NaN"),
        (lambda: BrenierDensity(effort="all").fit(create_rows()), ValueError, "effort is 'all'"),
        (lambda: BrenierDensity(random_state=-1).fit(create_rows()), ValueError, "random_state"),
        (
            lambda: BrenierDensity().fit(create_rows(), None, -np.ones(40)),
            ValueError,
            "sample_weight",
        ),
        (
            lambda: fit_transport().fit(create_rows(), target=create_rows()[:, :1]),
            ValueError,
            "target has 1",
        ),
        (
            lambda: fit_transport().fit(create_rows(), target_weight=[1]),
            ValueError,
            "needs a target",
        ),
        (
            lambda: fit_transport().inverse_transform(create_frame(create_rows())[["b", "a"]]),
            ValueError,
            "order",
        ),
    ],
)
def test_errors_subclass_brenier_error_and_sklearn_error_type(call, error_type, message):
    with pytest.raises(error_type, match=message) as exc_info:
        call()
    assert isinstance(pickle.loads(pickle.dumps(exc_info.value)), brenier.BrenierError)


def test_failed_fit_discards_previous_model():
    transport = fit_transport().set_params(effort="all")
    with pytest.raises(ValueError):
        transport.fit(create_rows())
    with pytest.raises(NotFittedError):
        transport.transform(create_rows())


def test_interrupted_fit_raises_keyboard_interrupt(monkeypatch):
    model = brenier.fit(create_rows())
    model.record["stopped"] = "interrupted"
    monkeypatch.setattr("brenier.sklearn.fit", lambda *args, **options: model)
    with pytest.raises(KeyboardInterrupt):
        BrenierDensity().fit(create_rows())
