"""Time `optimal_generator` and print a Markdown table: `python -m benchmarks.optimal`.

The solvers were tuned on uniform, Gaussian, clustered and spiral points. The rings and the
heavy-tailed points were not used for tuning.
"""

import time

import numpy as np

from brenier.optimal import optimal_generator

SEEDS = (101, 102, 103)


def sample_spiral(rng: np.random.Generator, n: int) -> np.ndarray:
    angle = 6 * np.pi * np.sqrt(rng.random((n, 1)))
    return angle * np.hstack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.5, (n, 2))


def sample_rings(rng: np.random.Generator, n: int) -> np.ndarray:
    angle, radius = rng.uniform(0, 2 * np.pi, (n, 1)), rng.normal(rng.integers(1, 4, (n, 1)), 0.1)
    return radius * np.hstack([np.cos(angle), np.sin(angle)])


SAMPLERS = {
    "uniform, 2-D": lambda rng, n: rng.random((n, 2)),
    "noisy spiral, 2-D": sample_spiral,
    "three rings, 2-D (not tuned on)": sample_rings,
    "Student t₃, 5-D (not tuned on)": lambda rng, n: rng.standard_t(3, (n, 5)),
    "Gaussian, 1-D": lambda rng, n: rng.normal(size=n),
}

# Input, number of points, and Lipschitz constant (None is the threshold).
CASES = [
    *((name, n, None) for n in (50, 2000) for name in SAMPLERS if "1-D" not in name),
    ("Gaussian, 1-D", 1_000_000, None),
    ("Gaussian, 1-D", 10_000, 3.0),
]


def main() -> None:
    optimal_generator([0, 1])  # Keeps imports out of the first timing.
    print("| Points | n | Result | Median s | Worst s | Median gap | Worst gap | Proven |")
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: |")
    for name, n, lipschitz in CASES:
        seconds, gaps, proven_count = [], [], 0
        for seed in SEEDS:
            points = SAMPLERS[name](np.random.default_rng(seed), n)
            start_time = time.perf_counter()
            generator = optimal_generator(points, lipschitz, seed=seed)
            seconds.append(time.perf_counter() - start_time)
            gaps.append(generator.walk_gap)
            proven_count += generator.proven_optimal
        print(
            f"| {name} | {n:,} | {generator.kind} | {np.median(seconds):.2f} | {max(seconds):.2f} "
            f"| {np.median(gaps):.2%} | {max(gaps):.2%} | {proven_count} of {len(SEEDS)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
