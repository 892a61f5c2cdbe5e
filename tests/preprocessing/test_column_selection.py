"""Column selection: identifier and total-row detection, categories, exclusions and filters."""

import numpy as np
import pandas as pd
import pytest

from brenier import BrenierError
from brenier.cli.rows import parse_given
from brenier.preprocessing.reading import read_numeric_sample
from brenier.report import compare

ROW_COUNT = 300
RNG = np.random.default_rng(0)
AMOUNT = RNG.gamma(2, 50, ROW_COUNT).round(2)
DAYS = pd.date_range("2023-01-01", periods=ROW_COUNT)


def write_csv(tmp_path, **columns):
    pd.DataFrame({"amount": AMOUNT, **columns}).to_csv(tmp_path / "a.csv", index=False)
    return str(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "kind", "is_quantity"),
    [
        *((name, "serial", False) for name in ("Order No", "Invoice #", "customerid", "row")),
        ("id_client", "counts", False),
        ("event", "sparse", False),
        ("Zip", "counts", False),
        ("when", "days", False),
        ("period", "months", False),
        ("Amount paid to date", "counts", True),
        *((name, "sparse", True) for name in ("paid", "obs")),
        *((name, "counts", True) for name in ("ID_mm", "bytes_zip")),
        ("Mach number", "counts", True),
        ("event", "counts", True),
        ("time", "serial", True),
        ("price", "near 200,000", True),
    ],
)
def test_identifier_and_date_columns_are_excluded_but_quantities_are_selected(
    tmp_path, name, kind, is_quantity
):
    rng = np.random.default_rng(0)
    values = {
        "serial": 10_001 + rng.permutation(ROW_COUNT),
        "sparse": rng.choice(10**8, ROW_COUNT, replace=False),
        "counts": rng.poisson(40, ROW_COUNT),
        "days": DAYS.strftime("%Y%m%d"),
        "months": DAYS.strftime("%Y%m"),
        "near 200,000": rng.integers(195_000, 205_000, ROW_COUNT),
    }[kind]
    assert (
        name in read_numeric_sample(write_csv(tmp_path, **{name: values})).schema.column_names
    ) == is_quantity


@pytest.mark.parametrize("label", ["", "TOTAL SALES", "Total (300)"])
@pytest.mark.parametrize("footer", ["", "Source: accounts,,\n"])
def test_total_row_is_rejected_regardless_of_its_label(tmp_path, label, footer):
    body = "".join(f"item {i},{x},{i % 5}\n" for i, x in enumerate(AMOUNT))
    (path := tmp_path / "a.csv").write_text(f"name,amount,stars\n{body}")
    assert len(read_numeric_sample(path).values) == ROW_COUNT
    path.write_text(f"{path.read_text()}{label},{AMOUNT.sum():.2f},2\n{footer}")
    with pytest.raises(BrenierError, match="is a total"):
        read_numeric_sample(path)


def test_outlier_in_last_row_is_not_detected_as_total():
    assert len(read_numeric_sample(pd.DataFrame({"a": [*AMOUNT, 1e6]})).values) == ROW_COUNT + 1


def test_categories_and_exclude_options_override_column_selection(linear_fit, tmp_path):
    kids, postal_codes = (
        np.resize(["0", "1", "2", "3+"], ROW_COUNT),
        np.resize(["01234", "90210", "10001"], ROW_COUNT),
    )
    path = write_csv(
        tmp_path,
        kids=kids,
        code=postal_codes,
        drug=np.arange(ROW_COUNT) % 5,
        fee=[1] + [None] * (ROW_COUNT - 1),
    )
    with pytest.raises(BrenierError, match=r"'3\+'.*`categories`"):
        linear_fit(path, exclude="fee")
    model = linear_fit(path, exclude="fee", categories=["kids", "drug"], given="code")
    generated = model.sample(200, seed=0, given={"code": "01234"})
    assert list(generated) == ["amount", "kids", "code", "drug"]
    assert set(generated.kids) == set(kids) and set(generated.code) == {"01234"}
    assert np.isfinite(model.log_prob(path)).all()
    assert set(compare(model, path).generated.condition_values["kids"]) == set(kids)
    with pytest.raises(BrenierError, match="never saw"):
        model.sample(1, given={"code": "55555"})
    with pytest.raises(BrenierError, match="both excluded"):
        linear_fit(path, exclude="kids", categories="kids")


def test_integer_categories_are_sampled_as_numbers(linear_fit):
    table = pd.DataFrame({"amount": AMOUNT, "drug": np.arange(ROW_COUNT) % 3})
    assert set(linear_fit(table, categories="drug").sample(50, seed=0).drug) == {0, 1, 2}
    generated = linear_fit(table.to_numpy(), categories=1).sample(50, seed=0)
    assert set(generated[:, 1]) == {0, 1, 2}


def test_column_with_two_invalid_values_remains_categorical(linear_fit, tmp_path):
    member = ["Y", "yes", *np.resize(["Yes", "No"], ROW_COUNT - 2)]
    assert linear_fit(write_csv(tmp_path, member=member)).conditions.names == ["member"]


def test_category_with_only_incomplete_rows_is_logged_and_scores_nan(linear_fit, tmp_path, caplog):
    plan = np.where(np.arange(ROW_COUNT) < 9, "free", np.resize(["gold", "basic"], ROW_COUNT))
    path = write_csv(tmp_path, plan=plan, fee=np.where(plan == "free", np.nan, AMOUNT[::-1]))
    scores = linear_fit(path).score(path)
    assert "No complete row has 'plan' at 'free'" in caplog.text
    assert (scores.log_prob.isna() == (scores.plan == "free")).all()


def test_source_may_lack_condition_and_out_of_range_condition_logs_warning(
    linear_fit, tmp_path, caplog
):
    drug = np.resize(["none", "A", "B"], ROW_COUNT)
    dose = np.where(drug == "none", np.nan, np.resize([1, 10, 100, 1000], ROW_COUNT))
    path = write_csv(tmp_path, drug=drug, dose=dose)
    controls = f"{path}[drug=none]"
    model = linear_fit(f"{path}[drug!=none]", controls, given=["drug", "dose"])
    assert model.record["rows"] == 200
    conditions = parse_given(model, ["drug=A, dose=10"])
    assert np.isfinite(model.transport(controls, conditions).amount).all()
    assert "outside the range" not in caplog.text
    model.transport(controls, conditions | {"dose": 0})
    assert "'dose' goes outside the range that the fit saw, about 1 to 1000" in caplog.text


def test_parenthesized_amount_is_parsed_as_negative(tmp_path):
    table = read_numeric_sample(
        write_csv(tmp_path, gain=np.resize(["$1,200.50", "($3.00)"], ROW_COUNT))
    )
    assert table.values[:2, 1].tolist() == [1200.5, -3]


def test_last_row_with_surname_sum_is_not_detected_as_total(tmp_path):
    assert (
        len(
            read_numeric_sample(
                write_csv(tmp_path, name=["Lee"] * (ROW_COUNT - 1) + ["Sum"])
            ).values
        )
        == ROW_COUNT
    )


def test_inequality_filter_drops_missing_values_and_warns_if_value_is_absent(tmp_path, caplog):
    path = write_csv(tmp_path, arm=np.resize(["a", "b", ""], ROW_COUNT))
    assert len(read_numeric_sample(f"{path}[arm!=a]").values) == ROW_COUNT // 3
    assert "so none is left out" not in caplog.text
    read_numeric_sample(f"{path}[arm!=A]")
    assert "so none is left out" in caplog.text
