"""The contract of every column type, from inference to the model file."""

import numpy as np
import pandas as pd
import pytest

import brenier
from brenier.preprocessing.columns.base import Column, ConditionColumn, Role, Usage, infer_column
from brenier.preprocessing.columns.categorical import CategoricalColumn
from brenier.preprocessing.columns.numerical import NumericalColumn
from brenier.preprocessing.columns.passthrough import PassthroughColumn
from brenier.preprocessing.inputs import open_input
from brenier.storage.layout import LAYOUTS, deserialize, serialize

RNG, ROW_COUNT = np.random.default_rng(0), 120

CASES = {
    "reals": (NumericalColumn, RNG.normal(size=ROW_COUNT)),
    "counts": (NumericalColumn, RNG.poisson(4, ROW_COUNT)),
    "strings": (CategoricalColumn, RNG.choice(["a", "b", "+/-"], ROW_COUNT)),
    "Booleans": (CategoricalColumn, RNG.random(ROW_COUNT) < 0.4),
    "identifiers": (PassthroughColumn, [f"key-{index}" for index in range(ROW_COUNT)]),
    "dates": (PassthroughColumn, pd.date_range("2020-01-01", periods=ROW_COUNT)),
}


@pytest.fixture(params=CASES)
def case(request):
    """Return the expected type, a frame, and the inferred type and values of its first column."""
    expected_type, values = CASES[request.param]
    frame = pd.DataFrame({"value": values, "x": np.random.default_rng(1).normal(size=ROW_COUNT)})
    table = open_input(frame, "data")
    column = infer_column(table, 0, Usage.AUTOMATIC)
    return expected_type, frame, column, column.read(table, 0)


def test_type_is_inferred_and_codes_round_trip_through_a_stored_column(case):
    expected_type, _, column, values = case
    assert type(column) is expected_type
    codes = column.encode(values, "data")
    assert (codes.shape, codes.dtype) == ((ROW_COUNT,), np.float64)
    restored = deserialize(serialize(column))
    assert restored.describe() == column.describe()
    expected = [None] * ROW_COUNT if column.role is Role.PASSTHROUGH else list(values)
    assert list(restored.decode(codes)) == expected


def test_condition_features_are_finite_and_injective(case):
    *_, column, values = case
    if not isinstance(column, ConditionColumn):
        assert column.role is not Role.DISCRETE
        return
    column = column.fit_features(values)
    codes = np.unique(np.append(column.encode(values, "data"), column.get_typical_codes()))
    features = column.compute_features(codes)
    assert np.isfinite(features).all()
    assert np.unique(features, axis=0).shape == (len(codes), column.feature_count)


def test_saved_model_samples_the_type_and_passes_other_columns_through(case, linear_fit, tmp_path):
    _, frame, column, _ = case
    linear_fit(frame).save(tmp_path / "model")
    model = brenier.load(tmp_path / "model")
    samples = model.sample(ROW_COUNT, 0)
    assert np.isfinite(model.log_prob(samples)).all()
    if column.role is Role.PASSTHROUGH:
        assert list(samples) == ["x"]
    else:
        assert samples.dtypes.to_dict() == frame.dtypes.to_dict()
    recovered = model.transport(model.inverse(frame))
    pd.testing.assert_frame_equal(recovered, frame, check_dtype=False, atol=1e-6)


def test_every_registered_column_type_has_a_case():
    registered = {layout.cls for layout in LAYOUTS.values() if issubclass(layout.cls, Column)}
    assert registered == {expected_type for expected_type, _ in CASES.values()}
