"""Detection of one-hot column groups, and their modeling as one categorical variable."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import brenier
from brenier import BrenierError

CATEGORY_PROBABILITIES = np.array([0.1, 0.2, 0.3, 0.4])


def create_one_hot_table(dtype=int, drop_first=False, row_count=4000, seed=0):
    rng = np.random.default_rng(seed)
    category = rng.choice(4, row_count, p=CATEGORY_PROBABILITIES)
    one_hot_columns = pd.get_dummies(category, prefix="kind", dtype=dtype, drop_first=drop_first)
    return one_hot_columns.assign(x=rng.normal(category, 1)), category


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("dtype", [int, bool])
def test_samples_and_log_prob_match_categorical_distribution(linear_fit, dtype, drop_first):
    data, _ = create_one_hot_table(dtype, drop_first)
    model = linear_fit(data)
    generated = model.sample(50_000, 0)
    assert generated.dtypes.equals(data.dtypes)
    assert set(generated.iloc[:, :-1].sum(axis=1)) == ({0, 1} if drop_first else {1})
    np.testing.assert_allclose(generated.iloc[:, :-1].mean(), data.iloc[:, :-1].mean(), atol=0.007)
    test_rows, category = create_one_hot_table(dtype, drop_first, seed=1)
    expected = np.log(CATEGORY_PROBABILITIES[category]) + stats.norm.logpdf(
        test_rows["x"], category
    )
    assert np.abs(model.log_prob(test_rows) - expected).mean() < 0.08
    assert model.log_prob(test_rows[:1].assign(kind_1=1, kind_2=1)).item() == -np.inf


def test_adjacent_groups_with_rare_category_are_detected_in_arrays(linear_fit, tmp_path):
    rng = np.random.default_rng(0)
    first_category, second_category = rng.integers(0, 3, (2, 1000))
    first_category[:2] = 3
    data = np.column_stack(
        [np.eye(4)[first_category], rng.normal(size=1000), np.eye(3)[second_category]]
    )
    linear_fit(data).save(tmp_path / "model")
    model = brenier.load(tmp_path / "model")
    generated = model.sample(20_000, 0)
    assert generated.dtype == np.float64
    assert (generated[:, :4].sum(axis=1) == 1).all() and (generated[:, 5:].sum(axis=1) == 1).all()
    assert generated[:, 3].mean() == pytest.approx(0.002, abs=0.001)
    np.testing.assert_allclose(model.transport(model.inverse(data)), data, atol=1e-6)


def test_given_one_hot_column_selects_its_category(linear_fit):
    model = linear_fit(create_one_hot_table()[0])
    generated = model.sample(2000, 0, given={"kind_2": 1})
    assert (generated.iloc[:, :4] == [0, 0, 1, 0]).all(axis=None)
    assert generated["x"].mean() == pytest.approx(2, abs=0.1)
    for invalid_conditions in ({"kind_0": 1, "kind_1": 1}, {"kind_2": 1, "kind_3": 1}):
        with pytest.raises(BrenierError, match="group of one-hot columns"):
            model.sample(5, given=invalid_conditions)


def test_independent_binary_columns_and_unsupported_groups_remain_numerical(linear_fit):
    rng = np.random.default_rng(0)
    binary_rows = np.column_stack([rng.random((2000, 3)) < 0.3, rng.normal(size=2000)])
    assert not linear_fit(binary_rows).conditions.columns
    data, _ = create_one_hot_table()
    assert not linear_fit(data, coordinates="standardized").conditions.columns
    assert not linear_fit(data.assign(x=2024)).conditions.columns


@pytest.mark.parametrize("drop_first", [False, True])
def test_adjacent_binary_column_does_not_split_one_hot_group(linear_fit, drop_first):
    data, category = create_one_hot_table(drop_first=drop_first)
    data.insert(0, "pool", ((category == 3) & (data["x"] > 3)).astype(int))
    assert linear_fit(data).sample(20_000, 0).filter(like="kind").sum(axis=1).max() == 1


def test_rare_one_hot_column_can_be_given_with_continuous_condition(linear_fit):
    rng = np.random.default_rng(0)
    category = rng.choice(4, 3000, p=[0.4, 0.3, 0.295, 0.005])
    data = pd.get_dummies(category, prefix="kind").assign(
        age=rng.random(3000), x=rng.normal(category)
    )
    conditions = {"age": data["age"][:500], "kind_3": np.arange(500) % 2}
    generated = linear_fit(data, given="age").sample(500, 0, conditions)
    assert (generated["kind_3"] == conditions["kind_3"]).all() and (
        generated.iloc[:, :4].sum(axis=1) == 1
    ).all()


def test_invalid_one_hot_rows_have_rank_one(linear_fit):
    data, _ = create_one_hot_table()
    model = linear_fit(data, bounds={"kind_0": (0, 1)})
    invalid_rows = pd.concat([data[:1].assign(kind_0=1, kind_1=1), 0 * data[:1]])
    assert (model.rank(invalid_rows) == 1).all()
    assert np.isfinite(model.log_prob(data, given={"kind_1": 1})).all()
