"""`evaluate`: scores, categories, weights and images."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from brenier import BrenierError, evaluate, wasserstein
from brenier.cli import app
from brenier.evaluation import nearest_panel, scores
from brenier.evaluation.classifier import compute_classifier_auc
from brenier.evaluation.inputs import read_compared_samples
from brenier.preprocessing.sample import ReadOptions


def sample_normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def sample_ring(n, seed):
    rows = sample_normal(n, 2, seed)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) + 0.03 * sample_normal(
        n, 2, seed + 100
    )


@pytest.fixture(scope="module")
def ring_evaluation():
    return evaluate(sample_ring(300, 0), sample_ring(600, 1), sample_ring(500, 2))


def test_real_rows_score_near_noise_floor(ring_evaluation):
    assert list(ring_evaluation) == [
        "w1",
        "w2",
        "energy",
        "auc",
        "precision",
        "recall",
        "closeness",
        "copies",
    ]
    for name in ("w1", "auc", "precision", "closeness"):
        score = ring_evaluation[name]
        assert abs(score.value - score.floor) < 0.35 * abs(score.gaussian - score.floor)
    assert ring_evaluation.auc.value == pytest.approx(0.5, abs=0.08)
    assert ring_evaluation.auc.gaussian > 0.8
    assert ring_evaluation.copies.value == 0


def test_result_prints_and_serializes(ring_evaluation):
    summary = json.loads(json.dumps(ring_evaluation.to_dict(), allow_nan=False))
    assert summary["scores"]["w1"]["floor"] == ring_evaluation.w1.floor
    assert "classifier AUC" in str(ring_evaluation) and "300 rows" in str(ring_evaluation)
    assert pickle.loads(pickle.dumps(ring_evaluation)) == ring_evaluation


def test_memorization_searches_all_training_rows():
    train = sample_ring(20_000, 2)
    result = evaluate(train[-40:], sample_ring(80, 1), train)
    assert (result.copies.value, result.copies.floor, result.closeness.value) == (1, 0, 0)


def test_column_indices_apply_to_train():
    train = sample_normal(30, 3)
    assert (
        evaluate(train + np.eye(3)[1], sample_normal(40, 3, 1), train, columns=[0, 2]).copies.value
        == 1
    )


def test_closeness_is_omitted_when_reference_equals_train():
    train = sample_ring(80, 2)
    result = evaluate(sample_ring(40, 0), train, train)
    assert "closeness" in result.omitted and result.copies.floor == 1


def test_standardized_scores_are_invariant_to_column_units():
    a, b, train = sample_normal(40, 3) + 1, sample_normal(80, 3, 1), sample_normal(50, 3, 2)
    original = evaluate(a, b, train)
    rescaled = evaluate(*(rows * [1e-6, 1e6, 1] + [0, 0, 1e9] for rows in (a, b, train)))
    for name, score in original.items():
        assert vars(rescaled[name]) == pytest.approx(vars(score), rel=1e-5)
    assert evaluate(a + 1000, b, coordinates="raw").w1.value == pytest.approx(1001 * 3**0.5, abs=1)


def test_identical_samples_have_zero_distance():
    rows = sample_normal(40, 2)
    result = evaluate(rows, rows[::-1])
    assert (result.w1.value, result.energy.value, result.recall.value) == (0, 0, 1)


def test_constant_samples_have_finite_scores():
    result = evaluate(*(np.full((n, 2), 0.1) for n in (60, 100, 5)))
    assert result.w2 == scores.Score(0, 0, 0) and result.auc == scores.Score(0.5, 0.5, 0.5)


def test_large_inputs_are_subsampled(monkeypatch):
    monkeypatch.setattr(scores, "MAX_SET_SIZE", 30)
    assert evaluate(sample_normal(5000, 2), sample_normal(5000, 2, 1)).rows == 30


def test_small_inputs_omit_scores_or_raise():
    result = evaluate(sample_normal(5, 960), sample_normal(8, 960, 1))
    assert list(result) == ["w1", "w2", "energy"]
    assert "No classifier AUC: it needs 50 samples" in str(result)
    with pytest.raises(AttributeError, match="50 samples"):
        _ = result.auc
    with pytest.raises(BrenierError, match="at least 4"):
        evaluate(sample_normal(5, 2), sample_normal(3, 2))


def test_duplicates_do_not_leak_across_folds():
    a, b, rng = sample_normal(100, 4), sample_normal(100, 4, 1), np.random.default_rng(0)
    assert compute_classifier_auc(np.tile(a, (3, 1)), np.tile(b, (3, 1)), rng) < 0.62
    assert compute_classifier_auc(a, a, rng) == 0.5


def test_classifier_detects_point_masses_and_high_dimensional_shifts():
    rng = np.random.default_rng(0)
    assert compute_classifier_auc(np.zeros((60, 2)), sample_normal(60, 2), rng) > 0.9
    assert compute_classifier_auc(sample_normal(50, 200) + 1, sample_normal(50, 200, 1), rng) > 0.9


def run_command(line):
    invocation = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert invocation.exit_code == 0, invocation.output
    return json.loads(invocation.stdout)


def test_commands_accept_weight_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scores, "MAX_SET_SIZE", 45)
    x = sample_normal(900, 1)[:, 0]
    pd.DataFrame({"x": x, "w": np.exp(x)}).to_csv("a.csv", index=False)
    pd.DataFrame({"x": 1 + sample_normal(900, 1, 1)[:, 0]}).to_csv("b.csv", index=False)
    assert run_command("distance a.csv b.csv --a-weights w --json")["value"] < 0.2
    assert run_command("distance b.csv a.csv --b-weights w --json")["value"] < 0.2
    for files in ("a.csv b.csv --sample-weights", "b.csv a.csv --reference-weights"):
        assert run_command(f"evaluate {files} w --json")["scores"]["w1"]["value"] < 0.5
    with pytest.raises(BrenierError, match="negative"):
        evaluate(x, x, sample_weights=x)


@pytest.mark.parametrize("fault", [None, "one category", "swapped"])
def test_auc_detects_wrong_categories(fault):
    def sample_table(seed):
        kind = np.random.default_rng(seed).integers(2, size=160)
        x = 4 * kind + sample_normal(160, 1, seed + 9)[:, 0]
        return pd.DataFrame({"x": x, "kind": np.array(["a", "b"])[kind]})

    generated = sample_table(0)
    if fault:
        generated["kind"] = (
            "a" if fault == "one category" else generated.kind.map({"a": "b", "b": "a"})
        )
    assert (evaluate(generated, sample_table(1)).auc.value > 0.68) == bool(fault)


def test_images_are_compared_in_reference_pixel_range(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    real, train = np.random.default_rng(0).integers(200, size=(2, 40, 4, 5), dtype=np.uint8)
    assert wasserstein(real + 51, real / 255).value == pytest.approx(0.2 * 20**0.5)
    repeated = np.repeat(train[:5], 4, axis=0)
    for name, images in {"generated": repeated, "real": real / 255, "train": train}.items():
        np.save(name, images)
    result = run_command("evaluate generated.npy real.npy --train train.npy --panel p.png --json")
    variety, copies = result["scores"]["variety"], result["scores"]["copies"]
    assert (result["coordinates"], variety["value"], copies["value"]) == ("raw", 0, 1)
    assert variety["floor"] == pytest.approx(1, abs=0.15) and result["scores"]["w1"]["floor"] < 2
    panel = nearest_panel(repeated, train)
    assert (panel == np.asarray(Image.open("p.png"))).all() and (panel[:4] == panel[5:9]).all()
    with pytest.raises(BrenierError, match="common units"):
        evaluate(repeated, real, coordinates="standardized")


def sample_category_table(seed, categories=("north", "south", "east"), row_count=200):
    rng = np.random.default_rng(seed)
    codes = rng.integers(len(categories), size=row_count)
    values = np.array(categories, object)[codes]
    return pd.DataFrame({"x": rng.normal(size=row_count), "region": values})


def read_categories(generated, reference, **options):
    inputs = {"samples": (generated, None), "reference": (reference, None)}
    options = ReadOptions(infers_categories=True, min_row_count=1, **options)
    return [sample.condition_values for sample in read_compared_samples(options, inputs)]


@pytest.mark.parametrize("columns", [None, ["x", "region"]])
def test_spelling_variants_are_one_category(columns):
    generated, reference = sample_category_table(0), sample_category_table(1)
    expected = [table.region.tolist() for table in (generated, reference)]
    for table in (generated, reference):
        indices = np.flatnonzero(table.region == "north")[:9]
        table.loc[indices, "region"] = [*["North"] * 4, *[" north "] * 4, "nortth"]
    actual = read_categories(generated, reference, columns=columns)
    assert [values["region"].tolist() for values in actual] == expected


def test_rare_reference_values_match_generated_placeholder():
    generated = sample_category_table(0, ("north", "south", "(other)"))
    reference = sample_category_table(1, ("north", "south", "(other)"))
    expected = evaluate(generated, reference).auc
    indices = np.flatnonzero(reference.region == "(other)")
    reference.loc[indices, "region"] = [f"village {index}" for index in indices]
    assert evaluate(generated, reference).auc == expected


def test_categories_absent_from_reference_become_placeholder():
    generated = sample_category_table(0, row_count=3000)
    generated["region"] = ["north", None, *(f"village {index}" for index in range(2998))]
    values = read_categories(generated, sample_category_table(1))[0]["region"]
    assert values.tolist() == ["north", None, *["(other)"] * 2998]


def test_numeric_categories_match_after_csv_round_trip(tmp_path):
    generated, reference = (sample_category_table(seed, (1, 2, 10)) for seed in (0, 1))
    generated.to_csv(tmp_path / "samples.csv", index=False)
    actual = read_categories(tmp_path / "samples.csv", reference.astype({"region": "category"}))
    assert actual[0]["region"].tolist() == generated.region.tolist()


def test_unshared_or_unselected_categories_are_ignored(caplog):
    generated, reference = sample_category_table(0), sample_category_table(1)
    assert read_categories(generated, reference, columns=["x"]) == [{}, {}]
    assert read_categories(generated[["x"]], reference) == [{}, {}]
    assert "no such column: 'region'" in caplog.text


@pytest.mark.filterwarnings("error")
def test_many_categories_cause_no_library_warning():
    categories = [f"county {index}" for index in range(90)]
    generated = sample_category_table(0, categories, row_count=55)
    result = evaluate(generated, sample_category_table(1, categories, row_count=1000))
    assert abs(result.auc.value - 0.5) < 0.25


def test_images_and_tables_cannot_be_compared():
    images, table = np.zeros((10, 4, 4), np.uint8), sample_category_table(0)
    for inputs in [(images, table), (table, images)]:
        with pytest.raises(BrenierError, match="give one kind"):
            evaluate(*inputs)
    with pytest.raises(BrenierError, match="shows images"):
        nearest_panel(table, table)
