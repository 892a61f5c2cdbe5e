"""The assessment of models of known quality, and the page for each kind of model."""

import base64
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import brenier
from brenier import BrenierError, report
from brenier.cli import app
from brenier.report import column_plots, compare, judge, write_report
from brenier.report.modality import MODALITIES
from brenier.report.model_plots import compute_coverage
from brenier.report.sections import create_sections

MODEL_DIRECTORY = Path(__file__).parents[1] / "models"


def sample_normal(row_count, column_count, seed=0):
    return np.random.default_rng(seed).normal(size=(row_count, column_count))


def get_section_texts(comparison):
    return {section.title: section.text for section in create_sections(comparison)}


@pytest.fixture(autouse=True)
def limit_set_size(monkeypatch):
    """Score sets of 200 rows, since exact transport and the classifier dominate the time."""
    monkeypatch.setitem(MODALITIES, "table", MODALITIES["table"]._replace(max_set_size=200))


def test_page_is_self_contained_and_escapes_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(sample_normal(40, 2), columns=["<script>", "$x^$ 数"])
    rows["kind"] = ["<b>", "$\\nope$"] * 20
    rows.to_csv("rows.csv", index=False)
    model = brenier.fit("rows.csv")
    model.save("m.brenier")
    result = CliRunner().invoke(app, ["report", "m.brenier", "rows.csv"], catch_exceptions=False)
    page = Path("report.html").read_text("utf-8")
    assert "probably the training rows" in result.stderr and "Judged on held-out" not in page
    for html in (page, model._repr_html_()):
        assert "&lt;script&gt;" in html and "<script" not in html and "http:" not in html
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    assert len(images) == page.count("src=") == 8
    trees = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    assert {"<script>", "$x^$ 数", "<b>", "$\\nope$"} <= {e.text for t in trees for e in t.iter()}
    with pytest.raises(BrenierError, match="also an input"):
        write_report("m.brenier", "rows.csv", "rows.csv")


def test_exact_model_passes_and_shifted_column_is_named():
    train = sample_normal(48, 2)
    model = brenier.fit(train)
    data = model.sample(200, seed=5)
    exact = judge(compare(model, data, train=train))
    assert [result.tone for result in exact] == ["good", "fair", "good", "good"]
    assert exact.headline == exact.closeness.title
    shifted = judge(compare(model, data + np.array([0, 3])))
    assert shifted.closeness.tone == "poor" and "'column 1'" in shifted.closeness.detail
    assert shifted.baselines.title == "Worse than the Gaussian"
    assert shifted.held_out.tone == shifted.copying.tone == "unknown"


def test_coverage_of_rounded_columns_is_relative_to_generated_rows():
    model = brenier.fit(np.random.default_rng(0).integers(3, size=(45, 2)))
    comparison = compare(model, model.sample(1000, seed=3))
    expected, actual = compute_coverage(comparison, np.linspace(0.1, 0.9, 9))
    assert actual == pytest.approx(expected, abs=0.06)


def test_map_requires_source_and_is_compared_with_identity():
    model = brenier.fit(sample_normal(45, 2) + 4, sample_normal(45, 2, 1))
    with pytest.raises(BrenierError, match="--source"):
        compare(model, sample_normal(45, 2) + 4)
    comparison = compare(model, sample_normal(120, 2, 2) + 4, sample_normal(120, 2, 3))
    w1 = dict(zip(comparison.set_names, comparison.scores[0]["w1"], strict=True))
    assert w1["doing nothing"] == pytest.approx(32**0.5, rel=0.15) and w1["linear map"] < 0.7
    assert judge(comparison).baselines.title.startswith("Better than doing nothing")
    texts = get_section_texts(comparison)
    assert "Displacements" in texts and "Rank calibration" not in texts


@pytest.mark.parametrize("has_source", [False, True])
def test_rows_are_generated_under_the_conditions_and_weights_of_the_data(has_source):
    def create_table(seed, shift):
        dose, kind = np.linspace(0, 10, 48), np.arange(48) % 2
        y = dose + 5 * kind + shift + 0.1 * sample_normal(48, 1, seed)[:, 0]
        return pd.DataFrame({"dose": dose, "y": y, "kind": np.array(["a", "b"])[kind]})

    source = create_table(1, -20) if has_source else None
    model = brenier.fit(create_table(0, 0), source, given=["dose", "kind"], coordinates="raw")
    data = create_table(2, 0).assign(w=lambda frame: 1.0 * (frame.dose > 5)).iloc[:, ::-1]
    comparison = compare(model, data, source, weights="w")
    dose, kind = map(comparison.generated.condition_values.get, ["dose", "kind"])
    assert dose.min() > 5
    assert comparison.generated.values[:, 0] == pytest.approx(dose + 5 * (kind == "b"), abs=0.6)
    assert "dose, kind" in next(create_sections(comparison)).text
    assert judge(comparison).copying.tone == "fair"  # The conditions explain the proximity.
    with pytest.raises(BrenierError, match="no values of 'kind'"):
        compare(model, data.drop(columns="kind"), source)


def test_conditions_of_an_array_are_matched_by_index():
    rows = sample_normal(48, 2) @ np.array([[1, 5], [0, 0.1]])
    comparison = compare(brenier.fit(rows, given=[0]), rows)
    generated = comparison.generated
    assert comparison.column_names == ["column 1"]
    assert generated.values[:, 0] == pytest.approx(5 * generated.condition_values["0"], abs=0.5)


@pytest.mark.parametrize("has_source", [False, True])
def test_misspelled_and_rare_strings_get_the_categories_of_the_model(linear_fit, has_source):
    def create_table(seed, first_wards):
        ward = np.resize(np.array(["cardiology", "oncology"], object), 200)
        x = sample_normal(200, 1, seed)[:, 0] + 20 * (ward == "oncology")
        ward[: len(first_wards)] = first_wards
        return pd.DataFrame({"x": x, "ward": ward})

    source = create_table(1, ["cardiolgy", " ONCOLOGY"]) if has_source else None
    given = "ward" if has_source else None
    model = linear_fit(create_table(0, ["cardiolgy", "Oncology", "moved out"]), source, given=given)
    data = create_table(2, ["cardiologyy", "oncolgy ", "ring 555-0142"])
    comparison = compare(model, data, source)
    expected = ["cardiology", "oncology", "(other)"]
    assert comparison.data.condition_values["ward"][:3].tolist() == expected
    wards, x = comparison.generated.condition_values["ward"], comparison.generated.values[:, 0]
    medians = [np.median(x[wards == ward]) for ward in expected[:2]]
    assert medians == pytest.approx([0, 20], abs=1)


def test_wide_table_plots_the_columns_with_the_largest_error():
    model = brenier.fit(sample_normal(40, 80))
    data = model.sample(40, seed=1)
    data[:, 57] += 5
    comparison = compare(model, data)
    figure = report.plot_marginals(comparison)
    assert len(figure.axes) == 12 and figure.axes[0].get_xlabel() == "column 57"
    assert len(report.plot_pairs(comparison).axes) == column_plots.MAX_PAIR_COUNT
    with pytest.raises(BrenierError, match="choose among"):
        report.plot_marginals(comparison, ["absent"])
    with pytest.raises(BrenierError, match="use plot_marginals"):
        report.plot_images(comparison)


def test_sections_explain_what_a_nonconvex_model_lacks():
    model = brenier.load(MODEL_DIRECTORY / "format1-free.brenier")
    texts = get_section_texts(compare(model, model.sample(30, seed=1)))
    assert "only samples" in texts["Convexity"] and "Rank calibration" not in texts
    model = brenier.load(MODEL_DIRECTORY / "format1-recu.brenier")
    failed_check = replace(model.convexity_result, min_eigenvalue=-1.0, negative_share=0.25)
    model = replace(model, convexity_result=failed_check)
    texts = get_section_texts(compare(model, model.sample(30, seed=1)))
    assert "25.0%" in texts["Convexity"] and texts["Rank calibration"].startswith("Omitted")
    steps = report.plot_training(model).axes[0].lines[0].get_xdata()
    assert list(steps) == [entry["step"] for entry in model.record["history"]]


def test_image_page_has_grids_and_nearest_training_images(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(80, 4, 4), dtype=np.uint8)
    model = brenier.load(MODEL_DIRECTORY / "format2-image.brenier")
    assessment = write_report(model, images[60:], tmp_path / "r.html", train=images[:60])
    page = (tmp_path / "r.html").read_text("utf-8")
    assert assessment.held_out.tone == "good"
    assert all(text in page for text in ("Interpolation", "Nearest images", "variety"))
    with pytest.raises(BrenierError, match="fitted on images"):
        compare(model, sample_normal(9, 16))
    with pytest.raises(BrenierError, match="use plot_images"):
        report.plot_marginals(compare(model, images))


def test_image_map_transports_the_source():
    data, source = np.random.default_rng(0).integers(256, size=(2, 20, 4, 4), dtype=np.uint8)
    model = brenier.load(MODEL_DIRECTORY / "format2-image-map.brenier")
    comparison = compare(model, data, source)
    expected = model.transport(model.schema.unflatten(comparison.source.values))
    assert model.schema.unflatten(comparison.generated.values) == pytest.approx(expected)
    assert "source images" in get_section_texts(comparison)["Interpolation"]


def test_map_is_not_penalized_for_unrounded_counts(linear_fit):
    def create_table(shift, seed):
        rng = np.random.default_rng(seed)
        return pd.DataFrame({"x": rng.normal(shift, 1, 400), "count": rng.integers(3, size=400)})

    control, treated = create_table(0, 0), create_table(2, 1)
    assessment = judge(compare(linear_fit(treated, control), treated, control))
    assert assessment.closeness.tone == "good"
    assert assessment.baselines.title == "Better than doing nothing; level with the linear map"


def test_weight_column_of_the_fit_is_reused_or_reported_missing(linear_fit):
    table = pd.DataFrame(sample_normal(1500, 2), columns=["x", "y"])
    table["w"] = np.exp(table.x / 2)
    model = linear_fit(table, weights="w")
    assert judge(compare(model, table)).closeness.tone == "good"
    unweighted = judge(compare(model, table[["x", "y"]]))
    assert "The fit weighted the data" in unweighted.closeness.detail


def test_small_effective_sample_size_is_inconclusive(linear_fit, caplog):
    source, weights = sample_normal(3000, 2), np.exp(1.6 * sample_normal(3000, 1, 5)[:, 0])
    model = linear_fit(sample_normal(3000, 2, 1), source, source_weights=weights)
    assert "are uneven" in caplog.text
    assert "3,000 weighted source rows onto 3,000 rows" in repr(model)
    data = sample_normal(3000, 2, 2)
    result = judge(compare(model, data, source[:400], source_weights=weights[:400])).closeness
    assert result.tone == "unknown" and "Uneven weights" in result.detail
