"""Lower bounds on W1 from brenier's critic and from deel-torchlip, as fractions of the exact W1.

Run as `python -m benchmarks.critic`. The first table has each library's first call, which includes
compilation. The second has later calls, as median (worst) of three seeds and median time.
"""

import time
from functools import partial

import numpy as np
import torch
from deel import torchlip

import brenier
from brenier.distances.exact import compute_exact_wasserstein
from brenier.studies.mixtures import create_random_mixture

ROW_COUNT = 2000
SEED_COUNT = 3


def sample_equal_modes(rng, mode_count):
    return [create_random_mixture(mode_count, rng).sample(ROW_COUNT, rng) for _ in range(2)]


def sample_uneven_modes(rng, means, row_count=ROW_COUNT):
    """Sample Gaussian modes at `means`, with random weights and standard deviations."""
    modes = rng.choice(len(means), row_count, p=rng.dirichlet(np.ones(len(means))))
    stds = rng.uniform(0.05, 0.4, (len(means), 1))
    return means[modes] + stds[modes] * rng.normal(size=(row_count, means.shape[1]))


def sample_distinct_modes(rng, dim=2, row_count=ROW_COUNT):
    return [sample_uneven_modes(rng, rng.uniform(-5, 5, (k, dim)), row_count) for k in (6, 8)]


def sample_shared_modes(rng):
    means = rng.uniform(-5, 5, (6, 2))
    return sample_uneven_modes(rng, means), sample_uneven_modes(rng, means)


def sample_ring_and_blob(rng):
    angles = rng.uniform(0, 2 * np.pi, ROW_COUNT)
    ring = 1.5 * np.column_stack([np.cos(angles), np.sin(angles)])
    return ring + rng.normal(0, 0.1, (ROW_COUNT, 2)), rng.normal(0.3, 0.5, (ROW_COUNT, 2))


def sample_elongated_modes(rng):
    """Sample seven modes on a circle, with random covariances and geometrically falling weights."""
    angles = np.arange(7) * 2 * np.pi / 7
    means = 4 * np.column_stack([np.cos(angles), np.sin(angles)])
    samples = []
    for _ in range(2):
        weights = rng.permutation(0.6 ** np.arange(7))
        modes = rng.choice(7, ROW_COUNT, p=weights / weights.sum())
        factors, noise = rng.normal(0, 0.2, (7, 2, 2)), rng.laplace(size=(ROW_COUNT, 2))
        samples.append(means[modes] + np.einsum("nij,nj->ni", factors[modes], noise))
    return samples


def sample_scaled_gaussians(rng):
    a, b = rng.normal(size=(2, ROW_COUNT, 32))
    return a, b * np.geomspace(0.5, 2, 32)


PROBLEMS = {
    "4 modes (not tuned on)": partial(sample_equal_modes, mode_count=4),
    "9 modes": partial(sample_equal_modes, mode_count=9),
    "6 modes (not tuned on)": partial(sample_equal_modes, mode_count=6),
    "ring and blob (not tuned on)": sample_ring_and_blob,
    "uneven modes": sample_distinct_modes,
    "the same modes, other weights": sample_shared_modes,
    "uneven, elongated modes (not tuned on)": sample_elongated_modes,
    "uneven modes, 5 columns, 5,000 rows (not tuned on)": partial(
        sample_distinct_modes, dim=5, row_count=5000
    ),
    "Gaussians, 32 columns (not tuned on)": sample_scaled_gaussians,
}


def compute_brenier_bound(a, b, seed):
    """Time the whole call, which also trains critics for the noise floor and the baseline."""
    return brenier.wasserstein(a, b, method="critic", seed=seed).value


def compute_torchlip_bound(a, b, seed, steps=1000):
    """Train three hidden layers of 64 units by Adam, with linear decay and batches of 256."""
    torch.manual_seed(seed)
    a, b = (torch.as_tensor(rows, dtype=torch.float32) for rows in (a, b))
    hidden_layers = [
        layer
        for input_size in (a.shape[1], 64, 64)
        for layer in (torchlip.SpectralLinear(input_size, 64), torchlip.GroupSort2())
    ]
    critic = torchlip.Sequential(*hidden_layers, torchlip.FrobeniusLinear(64, 1))
    optimizer = torch.optim.Adam(critic.parameters(), 1e-2)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in range(steps):
        indices = torch.randint(len(a), (256,))
        a_outputs, b_outputs = critic(torch.cat([a[indices], b[indices]])).chunk(2)
        optimizer.zero_grad()
        (b_outputs.mean() - a_outputs.mean()).backward()
        optimizer.step()
        scheduler.step()
    with torch.no_grad():
        return float(critic(a).mean() - critic(b).mean())


METHODS = {"brenier": compute_brenier_bound, "deel-torchlip": compute_torchlip_bound}


def measure_methods(sample_problem, seed):
    """Return each method's fraction of the exact W1 and its seconds, shape (len(METHODS), 2)."""
    a, b = sample_problem(np.random.default_rng(100 + seed))
    exact, results = compute_exact_wasserstein(a, b), []
    for compute_bound in METHODS.values():
        start = time.perf_counter()
        results.append((compute_bound(a, b, seed) / exact, time.perf_counter() - start))
    return np.array(results)


def main():
    separator = f"|{' --- |' * (1 + len(METHODS))}"
    seconds = measure_methods(sample_ring_and_blob, 0)[:, 1]
    print(f"| | {' | '.join(METHODS)} |\n{separator}")
    print(f"| First call | {' | '.join(f'{value:.1f} s' for value in seconds)} |\n")
    print(f"| Problem | {' | '.join(METHODS)} |\n{separator}")
    for name, sample_problem in PROBLEMS.items():
        results = np.stack([measure_methods(sample_problem, s) for s in range(SEED_COUNT)], axis=-1)
        entries = [
            f"{np.median(fractions):.4f} ({min(fractions):.4f}), {np.median(seconds):.1f} s"
            for fractions, seconds in results
        ]
        print(f"| {name} | {' | '.join(entries)} |", flush=True)


if __name__ == "__main__":
    main()
