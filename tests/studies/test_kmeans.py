"""Batch W1 to k-means centroids, to the mean and to a second batch."""

import numpy as np
import pytest

from brenier.studies import kmeans
from brenier.studies.runner import create_case_grid


@pytest.fixture(autouse=True)
def cluster_fewer_rows(monkeypatch):
    monkeypatch.setattr(kmeans, "CLUSTERED_ROW_COUNT", 1500)


def test_mean_is_closer_than_a_second_batch_only_in_high_dimension(run_cases):
    (planar, wide), _ = run_cases("k-means", create_case_grid(dim=[2, 100], seed=0))
    assert planar["second_batch"] < planar["mean"]
    assert wide["mean"] == pytest.approx(100**0.5, rel=0.02)
    assert max(wide["mean"], wide["centroids"]) < wide["second_batch"]


def test_centroids_of_images_are_closer_than_a_second_batch(run_cases, monkeypatch):
    """For independent pixels of std σ, W1 is σ√d to the mean and just under σ√(2d) to a batch."""
    images = np.random.default_rng(0).choice(np.uint8([0, 255]), (400, 28, 28))
    monkeypatch.setattr(kmeans, "load_images", lambda name, size: images)
    cases = create_case_grid(data_set="mnist", batch_size=16, seed=0)
    (result,), _ = run_cases("k-means-images", cases)
    assert result["mean"] == pytest.approx(28, rel=0.01)
    assert result["second_batch"] == pytest.approx(28 * 2**0.5, rel=0.05)
    assert 2**-0.5 < result["ratio"] < 0.8
