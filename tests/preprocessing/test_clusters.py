"""Detection of separated clusters."""

import numpy as np
import pytest
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from brenier.preprocessing.clusters import find_separated_clusters


@pytest.mark.parametrize(
    ("dim", "mode_count", "row_count"), [(1, 4, 200), (2, 25, 3000), (40, 3, 300)]
)
def test_separated_modes_are_recovered_exactly(dim, mode_count, row_count):
    rng = np.random.default_rng(0)
    modes = rng.integers(mode_count, size=row_count)
    rows = rng.normal(size=(row_count, dim)) * (1 + modes[:, None] % 2) + 1e6
    rows[:, 0] += 30 * (modes % 5)
    rows[:, -1] += 30 * (modes // 5)
    assert adjusted_rand_score(modes, find_separated_clusters(rows)) == 1


@pytest.mark.parametrize(
    "sample_rows",
    [
        lambda rng: rng.normal(size=(1000, 1)),
        lambda rng: rng.normal(size=(300, 400)),
        lambda rng: rng.lognormal(size=(1000, 2)),
        lambda rng: rng.poisson(3, size=(1000, 2)),
        lambda rng: np.tile(rng.normal(size=(200, 2)), (20, 1)),
        lambda rng: rng.normal(size=(3, 2)),
        lambda rng: np.ones((50, 2)),
        lambda rng: make_moons(1000, noise=0.03, random_state=0)[0],
        lambda rng: make_circles(1000, noise=0.01, factor=0.3, random_state=0)[0],
    ],
    ids=["normal", "wide", "skewed", "counts", "repeated", "tiny", "constant", "moons", "rings"],
)
def test_rows_without_a_linear_gap_form_one_cluster(sample_rows):
    assert not find_separated_clusters(sample_rows(np.random.default_rng(0)), 3).any()
