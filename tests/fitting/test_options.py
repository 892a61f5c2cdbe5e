"""Options are checked, and each changes only what it names."""

import subprocess
import sys

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import brenier
from brenier import BrenierError
from brenier.config.options import OPTION_SPECS, FitOptions
from brenier.fitting.problem import build_problem
from brenier.fitting.tasks import create_density_task

ROWS = np.random.default_rng(0).lognormal(size=(400, 2))


class SquaredNorm(eqx.Module):
    convex = True
    latent_dim = 2
    log_scale: np.ndarray

    def __call__(self, point, context):
        return (jnp.exp(self.log_scale) * point**2).sum()


@pytest.mark.parametrize("name", OPTION_SPECS)
def test_option_of_the_wrong_type_is_an_error_that_names_it(name):
    for value in (object(), 2j):
        with pytest.raises(BrenierError, match=name):
            brenier.fit(ROWS, **{name: value})


@pytest.mark.parametrize(
    "options",
    [{"steps": 2.5}, {"steps": True}, {"steps": "9"}, {"warm_start": "no"}, {"seed": None}],
)
def test_option_that_python_would_coerce_is_an_error(options):
    with pytest.raises(BrenierError, match=next(iter(options))):
        brenier.fit(ROWS, **options)


def test_model_as_warm_start_is_an_error(linear_fit):
    with pytest.raises(BrenierError, match="warm_start"):
        linear_fit(ROWS, warm_start=linear_fit(ROWS))


def test_potential_with_latent_dim_has_a_density_and_marginal_transforms(linear_fit):
    model = linear_fit(ROWS, generator=SquaredNorm(np.zeros(2)))
    assert (model.record["objective"], model.coordinates.kind) == ("likelihood", "marginal")
    assert np.isfinite(model.log_prob(ROWS)).all()


def test_subpackages_are_attributes_after_a_bare_import():
    names = ["objectives.Objective", "presets.PRESETS", "optimal.plot", "evaluation.critic"]
    program = "import brenier;" + ";".join(f"brenier.{name}" for name in names)
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_steps_scale_both_stages_of_the_default_fit():
    rows = np.random.default_rng(0).normal(size=(100_000, 6))
    default, shortened = (
        create_density_task(FitOptions(rows, steps=steps)).config for steps in (None, 1000)
    )
    assert shortened.objective == default.objective
    assert shortened.warm_start[1].steps + shortened.training.steps == 1000
    assert shortened.training.steps / shortened.warm_start[1].steps == pytest.approx(
        default.training.steps / default.warm_start[1].steps, rel=0.02
    )


def test_preset_keeps_categories_and_trains_on_the_same_rows_in_any_units():
    frame = pd.DataFrame(ROWS, columns=["x", "y"]).assign(group=["a", "b"] * 200)
    encoded = []
    for data in (frame, frame.assign(x=1e4 * frame.x + 7, y=1e4 * frame.y - 3)):
        task = create_density_task(FitOptions(data, preset="paper-mixture"))
        preprocessor = build_problem(task).coordinates.data
        assert preprocessor.schema.conditions.names == ["group"]
        encoded.append(preprocessor.encode(data[["x", "y"]].to_numpy(), np.zeros((400, 2))))
    np.testing.assert_allclose(*encoded, atol=1e-6)


def test_transforms_do_not_depend_on_the_validation_rows():
    validation_indices, changed = np.arange(80), ROWS.copy()
    changed[validation_indices] = np.random.default_rng(1).uniform(0.5, 2, (80, 2))
    encoded = []
    for rows in (ROWS, changed):
        problem = build_problem(create_density_task(FitOptions(rows)), [validation_indices])
        encoded.append(problem.coordinates.data.encode(ROWS, np.zeros((400, 0))))
    np.testing.assert_allclose(*encoded, atol=1e-3)
