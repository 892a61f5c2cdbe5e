"""Transport maps between positive, right-skewed samples, such as raw intensities."""

import numpy as np
import pytest
from scipy import stats

from brenier import BrenierError


def create_intensities(row_count, log_std, correlation, seed):
    covariance = correlation + (1 - correlation) * np.eye(4)
    log_values = np.random.default_rng(seed).multivariate_normal(np.zeros(4), covariance, row_count)
    return np.exp(3 + np.array(log_std) * log_values)


CONTROL = create_intensities(1500, [1.2, 1.2, 0.7, 1], 0.6, seed=0)
TREATED = create_intensities(1500, [0.8, 1.4, 1.2, 1], 0.1, seed=1)


def test_transported_intensities_are_positive_and_match_target_marginals(linear_fit, caplog):
    model = linear_fit(TREATED, CONTROL)
    transported = model.transport(CONTROL)
    assert model.coordinates.kind == "marginal" and "choose 'raw'" in caplog.text
    assert transported.min() > 0
    assert stats.ks_2samp(transported, TREATED).statistic.max() < 0.05
    np.testing.assert_allclose(model.inverse(transported), CONTROL, rtol=1e-6)
    transported_raw = linear_fit(TREATED, CONTROL, coordinates="raw").transport(CONTROL)
    assert (transported_raw < 0).any(axis=1).mean() > 0.1


def test_extrapolation_is_bounded_relative_to_target_range(linear_fit):
    model = linear_fit(TREATED, CONTROL)
    extrapolated = model.transport(CONTROL.max(axis=0) * np.where(np.eye(4), 3, 0.01))
    assert extrapolated.max() < 100 * TREATED.max()


def test_auto_coordinates_select_raw_or_reject_ambiguous_scales(linear_fit):
    mixed = create_intensities(1500, [1.2, 1.2, 0.7, 1], 0.6, seed=2) @ (np.eye(4) + 0.2) + 200
    assert linear_fit(mixed, CONTROL).coordinates.kind == "raw"
    assert linear_fit(TREATED - 20, CONTROL - 20).coordinates.kind == "raw"
    with pytest.raises(BrenierError, match="ambiguous"):
        linear_fit(TREATED * [1, 1, 1, 1e6], CONTROL * [1, 1, 1, 1e6])


def test_constant_source_column_maps_to_constant_target_value(linear_fit):
    treated, control = (
        np.column_stack([x, np.full((1500, 2), [year, year % 2])])
        for x, year in ((TREATED, 2024), (CONTROL, 2023))
    )
    model = linear_fit(treated, control)
    assert model.coordinates.kind == "marginal"
    np.testing.assert_allclose(model.transport(control)[:, 4:], treated[:, 4:], atol=1e-9)
