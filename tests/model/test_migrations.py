"""Models saved by every release open, and give the results that they gave in that release."""

import json
from pathlib import Path

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import brenier

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "models"
RECORDED_CALLS = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())


class Cosh(eqx.Module):
    convex = True
    log_size: np.ndarray

    def __call__(self, point, context):
        return (jnp.exp(self.log_size) * jnp.cosh(point)).sum()


def decode_value(value):
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.array(value["array"], value["dtype"])
    frame = pd.DataFrame(value["frame"])
    return frame.astype(dict(zip(frame, value.get("dtypes", frame.dtypes), strict=True)))


def assert_recorded_results(model, calls):
    for call in calls:
        actual = getattr(model, call["method"])(*map(decode_value, call["args"]), **call["kwargs"])
        expected = decode_value(call["expected"])
        tolerance = 1e-4 if call["method"] == "sample" else 1e-7  # Samples use float32.
        if isinstance(expected, pd.DataFrame):
            pd.testing.assert_frame_equal(actual, expected, rtol=tolerance, check_categorical=False)
        else:
            assert np.asarray(actual).dtype == expected.dtype
            np.testing.assert_allclose(actual, expected, rtol=tolerance)


@pytest.mark.parametrize("name", RECORDED_CALLS)
def test_released_model_gives_recorded_results_before_and_after_saving_again(name, tmp_path):
    network = Cosh(np.zeros(2))
    model = brenier.load(FIXTURE_DIRECTORY / name, network)
    assert_recorded_results(model, RECORDED_CALLS[name])
    model.save(tmp_path / name)
    reloaded = brenier.load(tmp_path / name, network)
    assert_recorded_results(reloaded, RECORDED_CALLS[name])
    assert reloaded.summary() == model.summary()


def test_every_fixture_has_recorded_results():
    assert {path.name for path in FIXTURE_DIRECTORY.glob("*.brenier")} == set(RECORDED_CALLS)
