"""The benchmark harness, with the one peer that is among our own dependencies."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from benchmarks import environments, peers, report, tables, worker
from benchmarks.__main__ import create_benchmarks


def test_peer_in_a_subprocess_gives_the_same_result():
    rng = np.random.default_rng(0)
    data, source = rng.exponential(size=(50, 2)), rng.normal(size=(50, 2))
    fit = environments.create_fit_in_subprocess(sys.executable, peers.create_pot_linear_fit)
    model, expected = fit(data, source, 0), peers.create_pot_linear_fit()(data, source, 0)
    np.testing.assert_allclose(model.transport(source), expected.transport(source))
    assert not hasattr(model, "log_prob")


def test_peer_that_fails_or_is_not_installed_raises():
    with pytest.raises(RuntimeError, match="exited with status 3"):
        environments.create_fit_in_subprocess(sys.executable, partial(sys.exit, 3))
    with pytest.raises(FileNotFoundError, match="make bench"):
        environments.create_fit_in_environment("absent", peers.create_pot_linear_fit)


def test_table_benchmark_scores_a_well_specified_peer_near_the_noise_floor(tmp_path):
    rng = np.random.default_rng(0)
    sex = rng.choice(["F", "M"], 500)
    values = (rng.normal(size=(500, 8)) + 5 * (sex == "F")[:, None]).round(1)
    path = tmp_path / tables.FILES["abalone"][0]
    path.parent.mkdir()
    pd.DataFrame(values, sex).to_csv(path, header=False)
    task = tables.create_table_task("abalone", 0, 0, tmp_path)
    model = tables.create_mixture_fit()(task.data, None, 0)
    assert task.compute_metrics(model) == pytest.approx({"auc": 0.5, "closeness": 1}, abs=0.1)


def test_every_benchmark_has_distinct_jobs_of_known_methods():
    for jobs in create_benchmarks(has_data=True).values():
        assert len({tuple(job.values()) for job in jobs}) == len(jobs)
        assert {job["method"] for job in jobs} <= set(worker.METHODS)


def test_table_gives_median_and_worst_error_and_median_time():
    results = [
        {"problem": "p", "method": "a", "uvp": error, "seconds": seconds}
        for error, seconds in [(1, 30), (9, 10), (2, 20)]
    ]
    results.append({"problem": "p", "method": "b", "kl": float("nan"), "seconds": 1})
    assert report.format_table(results).splitlines()[2:] == [
        "| p | L2-UVP, % | 2 (9), 20 s |  |",
        "| p | KL |  | nan (nan), 1 s |",
    ]
