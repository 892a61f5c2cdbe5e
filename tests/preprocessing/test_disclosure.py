"""Neither a model file nor its samples hold a value that identifies a row."""

import json
import uuid

import numpy as np
import pandas as pd
import pytest

from brenier import BrenierError
from brenier.storage.container import MODEL_FILE, read_container

ROW_COUNT = 1200


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    job = rng.choice(["nurse", "clerk", "cook"], ROW_COUNT).astype(object)
    return pd.DataFrame(
        {"job": job, "age": rng.uniform(20, 60, ROW_COUNT), "pay": rng.lognormal(8, 1, ROW_COUNT)}
    )


def read_saved_contents(model, path):
    """Return the description of the saved `model`, and every number in it and in its arrays."""
    model.save(path)
    description, arrays, _ = read_container(path, MODEL_FILE)
    text, numbers = json.dumps(description), []
    json.loads(text, parse_float=lambda token: numbers.append(float(token)))
    return text, np.concatenate([numbers, *(array.ravel() for array in arrays.values())])


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("options", [{}, {"given": "job"}, {"columns": ["job", "pay"]}])
def test_rare_string_is_replaced_by_the_placeholder(frame, count, options, linear_fit, tmp_path):
    frame.loc[: count - 1, "job"] = "astronaut"
    model = linear_fit(frame, **options)
    assert "astronaut" not in read_saved_contents(model, tmp_path / "model")[0]
    assert np.isfinite(model.log_prob(frame)).all()
    samples = model.sample(ROW_COUNT, 0, given=frame[["job"]] if "given" in options else None)
    assert set(samples.job) <= {"nurse", "clerk", "cook", "(other)"}


def test_numbers_of_a_rare_category_do_not_depend_on_its_rows(frame, linear_fit):
    frame.loc[0, ["job", "pay"]] = "astronaut", 1e6
    model = linear_fit(frame)
    rare, frequent = (
        model.sample(200, 0, given={"job": job}).pay for job in ("(other)", frame.job.mode()[0])
    )
    np.testing.assert_allclose(rare, frequent, rtol=1e-5)


@pytest.mark.parametrize(
    "format_identifier",
    [
        lambda k: f"user{k}@example.org",
        lambda k: f"+44 20 7946 0{k:03}",
        lambda k: f"(202) 555-01{k:02}",
        lambda k: str(uuid.UUID(int=(k + 1) * 3**75)),
        lambda k: f"AC-{730_000 + 97 * k}",
    ],
)
def test_repeated_identifiers_are_left_out(frame, format_identifier, linear_fit, tmp_path):
    frame["contact"] = [format_identifier(index % 40) for index in range(ROW_COUNT)]
    model = linear_fit(frame)
    text, _ = read_saved_contents(model, tmp_path / "model")
    assert not any(value in text for value in set(frame.contact))
    assert list(model.sample(5, 0)) == ["job", "age", "pay"]
    with pytest.raises(BrenierError, match="name it in `categories`"):
        linear_fit(frame, given="contact")
    assert set(linear_fit(frame, categories="contact").sample(5, 0).contact) <= set(frame.contact)


@pytest.mark.parametrize("prefix", ["+4477009001", "077009001", "555-01"])
def test_a_few_phone_numbers_are_left_out(frame, prefix, linear_fit, tmp_path):
    frame["contact"] = [f"{prefix}{11 + index % 3}" for index in range(ROW_COUNT)]
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for data in (frame, tmp_path / "rows.csv"):
        assert list(linear_fit(data).sample(5, 0)) == ["job", "age", "pay"]


@pytest.mark.parametrize("values", [["2019-2020", "2020-2021"], ["10000-19999", "20000-29999"]])
def test_ranges_are_not_taken_for_phone_numbers(frame, values, linear_fit):
    frame["range"] = values * (ROW_COUNT // 2)
    assert set(linear_fit(frame).sample(100, 0)["range"]) == set(values)


@pytest.mark.parametrize(
    "options", [{}, {"given": "pay"}, {"given": "age"}, {"coordinates": "marginal"}]
)
def test_file_holds_no_value_of_a_single_row(frame, options, linear_fit, tmp_path):
    frame.loc[0, "pay"] = 9_876_543.21
    _, numbers = read_saved_contents(linear_fit(frame, **options), tmp_path / "model")
    values = frame[["age", "pay"]].to_numpy().ravel()
    assert not np.isclose(numbers[:, None], values, rtol=1e-12, atol=0).any()


def test_account_numbers_of_mixed_length_are_left_out_and_populations_are_not(frame, linear_fit):
    values = np.geomspace(123_457, 98_765_431, 30).round()[np.arange(ROW_COUNT) % 30]
    model = linear_fit(frame.assign(account=values, population=values))
    assert list(model.sample(5, 0)) == ["job", "age", "pay", "population"]
