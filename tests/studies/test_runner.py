"""The study runner and its command."""

import inspect
import json

import pytest
from typer.testing import CliRunner

from brenier import BrenierError
from brenier.cli import app
from brenier.studies import STUDIES, runner


@pytest.fixture
def measured_cases(monkeypatch):
    """Replace every study by one with two sizes and three seeds; return the measured cases."""
    cases = []

    def measure_case(size, seed):
        cases.append((size, seed))
        return {"value": size + seed, "plot_data": [size]}

    study = runner.Study(
        lambda quick: runner.create_case_grid(size=[10, 20], seed=range(3)),
        measure_case,
        lambda results, figure: [f"median {runner.compute_median(results, 'value')}"],
    )
    monkeypatch.setattr(runner, "load_study", lambda name: study)
    return cases


def test_interrupted_study_measures_only_the_remaining_cases(measured_cases, tmp_path):
    def interrupt_third_case(case_number, case_count, case):
        if case_number == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runner.run_study("depth", tmp_path, callback=interrupt_third_case)
    assert measured_cases == [(10, 0), (10, 1)]
    summary = runner.run_study("depth", tmp_path)
    assert len(measured_cases) == len(set(measured_cases)) == 6
    assert summary["findings"] == ["median 16.0"]
    assert summary["cases"][-1] == {"size": 20, "seed": 2, "value": 22}
    assert json.loads((tmp_path / "depth.json").read_text()) == summary
    assert (tmp_path / "depth.png").exists()


def test_seeds_option_keeps_the_first_seeds_of_every_setting(measured_cases, tmp_path):
    result = CliRunner().invoke(app, ["study", "depth", "--seeds", "2", "-o", str(tmp_path)])
    assert result.stdout == "median 15.5\n"
    assert measured_cases == [(10, 0), (10, 1), (20, 0), (20, 1)]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("dept", {}, "study"),
        ("k-means", {"seed_count": 0}, "seeds"),
        ("k-means", {"length": 0.5}, "image presets"),
    ],
)
def test_invalid_option_is_rejected_before_any_output(name, options, message, tmp_path):
    with pytest.raises(BrenierError, match=message):
        runner.run_study(name, tmp_path / "output", **options)
    assert not (tmp_path / "output").exists()


@pytest.mark.parametrize("name", STUDIES)
def test_listed_study_has_distinct_cases_that_its_measurement_accepts(name):
    assert name in CliRunner().invoke(app, ["study"]).stdout.split()
    study = runner.load_study(name)
    for quick in (True, False):
        cases = study.create_cases(quick)
        assert len({json.dumps(case, sort_keys=True) for case in cases}) == len(cases) > 0
        for case in cases:
            inspect.signature(study.measure_case).bind(**case)
