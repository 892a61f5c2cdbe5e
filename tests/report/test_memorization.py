"""The memorization check: copies of rows and of rare values, and models that copy nothing."""

import base64
import re

import numpy as np
import pandas as pd
import pytest

from brenier import Model
from brenier.report import compare, judge, write_report
from brenier.report.modality import MODALITIES

ROW_COUNT = 1000
NOTE = "ring555x0142"


@pytest.fixture(autouse=True)
def skip_classifier(monkeypatch):
    """Score sets that are too small for the classifier, which these tests do not examine."""
    monkeypatch.setitem(MODALITIES, "table", MODALITIES["table"]._replace(max_set_size=10))


def create_patients(seed=0, row_count=ROW_COUNT):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "ward": rng.choice(["cardiology", "oncology", "surgery"], row_count).astype(object),
            "age": rng.normal(60, 12, row_count).round(),
            "weight": rng.normal(80, 10, row_count).round(1),
        }
    )


def patch_samples(monkeypatch, modify):
    """Call `modify` on each result of `Model.sample`, in place."""
    original = Model.sample

    def sample(*arguments):
        modify(rows := original(*arguments))
        return rows

    monkeypatch.setattr(Model, "sample", sample)


@pytest.mark.parametrize("data_kind", ["training", "held out", "overlapping"])
@pytest.mark.parametrize("fraction, noise_std", [(1, 0), (1, 0.01), (0.4, 0), (0, 0)])
def test_copied_rows_are_found(linear_fit, monkeypatch, data_kind, fraction, noise_std):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(138, 2))
    train = rows[:48]
    model = linear_fit(train)

    def copy_rows(samples):
        copies = np.resize(train, (int(fraction * len(samples)), 2))
        samples[: len(copies)] = rng.normal(copies, noise_std)

    patch_samples(monkeypatch, copy_rows)
    data = {"training": train, "held out": rows[48:], "overlapping": rows[:90]}[data_kind]
    assessment = judge(compare(model, data, train=None if data_kind == "training" else train))
    assert assessment.copying.tone == ("poor" if fraction else "good")
    assert assessment.headline.startswith("Signs of copying") == bool(fraction)
    assert (assessment.held_out.tone == "good") == (data_kind == "held out")


@pytest.mark.parametrize("count, is_given", [(1, False), (2, False), (1, True)])
def test_stored_rare_string_is_found(linear_fit, count, is_given):
    train, held_out = create_patients(), create_patients(1, 300)
    train.loc[: count - 1, "ward"] = NOTE
    model = linear_fit(train, categories="ward", given="ward" if is_given else None)
    for comparison in compare(model, train), compare(model, held_out, train=train):
        assessment = judge(comparison)
        assert assessment.copying.tone == "poor" and "'ward'" in assessment.copying.detail
        assert assessment.headline.startswith("Signs of copying") and NOTE not in str(assessment)
    result = judge(compare(model, held_out)).copying
    assert result.tone == "fair" and "'ward'" in result.detail and "--train" in result.detail


def test_page_hides_a_stored_rare_string(linear_fit, tmp_path):
    train = create_patients(row_count=100)[["ward", "age"]]
    train.loc[0, "ward"] = NOTE
    write_report(linear_fit(train, categories="ward"), train, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    page += "".join(base64.b64decode(x).decode() for x in re.findall(r';base64,([^"]+)"', page))
    assert "oncology" in page and "(hidden)" in page and NOTE[:8] not in page


@pytest.mark.parametrize(
    "codes",
    [
        [f"user{index}@example.org" for index in range(25)],
        list(range(10**7, 10**7 + 25 * 137, 137)),
        [*[10115, 20095, 80331] * 333, 27498],
    ],
    ids=["email addresses", "serial numbers", "rare numeric code"],
)
def test_stored_identifiers_and_codes_are_found(linear_fit, codes):
    train = create_patients().assign(key=np.resize(codes, ROW_COUNT))
    result = judge(compare(linear_fit(train, categories="key"), train)).copying
    assert result.tone == "poor" and "'key'" in result.detail and "'ward'" not in result.detail
    assert str(codes[-1]) not in result.detail


@pytest.mark.parametrize(
    "decimals, row, step",
    [(None, 5, 10**6), (2, 0, 10**6), (2, 5, ROW_COUNT), (0, 0, ROW_COUNT)],
    ids=["unrounded once", "outlier once", "cents", "integer outlier"],
)
def test_copied_rare_number_is_found(linear_fit, monkeypatch, decimals, row, step):
    income = np.random.default_rng(1).lognormal(10.5, 0.6, ROW_COUNT)
    income[0] = 876_543_213.17
    train = create_patients().assign(income=income if decimals is None else income.round(decimals))
    model = linear_fit(train)

    def copy_income(samples):
        samples.loc[::step, "income"] = train.income[row]

    patch_samples(monkeypatch, copy_income)
    result = judge(compare(model, train)).copying
    assert result.tone == "poor" and "In 'income'" in result.detail and "'age'" not in result.detail
    assert str(int(train.income[row])) not in result.detail.replace(",", "")


@pytest.mark.parametrize("count, noise_std", [(1, 0), (1, 0.3), (2, 0.3)])
def test_numbers_copied_under_a_rare_combination_are_found(
    linear_fit, monkeypatch, count, noise_std
):
    rng, train = np.random.default_rng(1), create_patients()
    train["sex"] = np.where((train.ward == "oncology") | (rng.random(ROW_COUNT) < 0.5), "f", "m")
    train.loc[: count - 1, ["ward", "sex"]] = "oncology", "m"
    model = linear_fit(train)
    assert judge(compare(model, train)).copying.tone == "good"

    def copy_numbers(samples):
        samples[["age", "weight"]] = samples[["age", "weight"]].astype(float)
        is_rare = (samples.ward == "oncology") & (samples.sex == "m")
        copies = np.resize(train.loc[: count - 1, ["age", "weight"]], (is_rare.sum(), 2))
        samples.loc[is_rare, ["age", "weight"]] = rng.normal(copies, noise_std)

    patch_samples(monkeypatch, copy_numbers)
    result = judge(compare(model, train)).copying
    assert result.tone == "poor" and "In 'ward', 'sex'" in result.detail


def create_hard_columns(rng, count):
    """Return columns whose values coincide with training values by chance."""
    is_heaped = rng.random(count) < 0.6
    minutes = rng.lognormal(6, 0.8, count)
    return {
        "counts": rng.poisson(rng.gamma(1, 4, count)),
        "point mass": np.where(is_heaped, 0, rng.lognormal(3, 1, count).round(2)),
        "cents": rng.lognormal(4, 1, count).round(2),
        "heaped": np.where(is_heaped, 60 * (minutes / 60).round(), minutes.round()),
        "thirds": rng.normal(0, 90, count).round() / 3,
        "float32": rng.normal(0, 1, count).astype(np.float32),
        "bounded": rng.normal(0.7, 0.2, count).clip(0, 1),
    }


@pytest.mark.parametrize("row_count", [30, ROW_COUNT])
def test_coincidences_in_rounded_columns_are_not_copies(linear_fit, row_count):
    train = pd.DataFrame(create_hard_columns(np.random.default_rng(0), row_count))
    assert compare(linear_fit(train), train).disclosures == []


@pytest.mark.parametrize("categories", [None, "ward"])
def test_small_categories_are_not_copies(linear_fit, categories):
    train, held_out = create_patients(), create_patients(1)
    train.loc[:6, "ward"] = ["burns"] * 3 + ["dental"] * 4
    held_out.loc[0, "ward"] = "burns"
    if categories is None:
        train.loc[7, "ward"] = NOTE  # The model stores a placeholder for it.
    model = linear_fit(train, categories=categories)
    assert judge(compare(model, train)).copying.tone == "good"
    assert judge(compare(model, held_out, train=train)).copying.tone == "good"


@pytest.mark.parametrize("effect", ["shift", "scale", "point mass", "given number"])
def test_predictable_numbers_under_rare_combinations_are_not_copies(linear_fit, effect):
    rng = np.random.default_rng(0)
    codes = rng.choice(4, (ROW_COUNT, 4), p=[0.55, 0.3, 0.1, 0.05])
    total, noise, dose = codes.sum(axis=1), rng.normal(size=ROW_COUNT), rng.random(ROW_COUNT)
    train = pd.DataFrame(np.array(list("abcd"))[codes], columns=list("pqrs"))
    train["y"] = {
        "shift": 100 * total + noise,
        "scale": np.exp(0.3 * noise - total),
        "point mass": np.maximum(noise + 3 - total, 0),
        "given number": 100 * dose + noise,
    }[effect]
    options = {"given": ["dose", *"pqrs"]} if effect == "given number" else {}
    train = train.assign(dose=dose) if options else train
    assert compare(linear_fit(train, **options), train).disclosures == []
