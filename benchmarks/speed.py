"""Time a fitted model's methods beside the peers', the commands, and their growth with the rows.

Run it as `python -m benchmarks.speed [calls] [commands] [growth]`, pinned to one core.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.environments import create_fit_in_environment
from benchmarks.peers import Fit, Rows, create_zuko_fit

COMMAND = [sys.executable, "-m", "brenier"]


def generate_rows(row_count: int, column_count: int, is_skewed: bool = False) -> Rows:
    """Return three overlapping, nonlinear clusters. Skewed columns need marginal transforms."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((row_count, column_count), np.float32)
    means = np.outer(rng.choice([-2, 0, 2], row_count), np.linspace(1, 0, column_count))
    x += means.astype(np.float32) / 2
    x[:, 1::2] += 1.5 * np.sin(1.5 * x[:, :-1:2])
    return np.exp(x / 2) if is_skewed else x


def time_call(call: Callable[[], Any]) -> float:
    """Return the median seconds of three calls, after one that compiles."""
    return float(np.median(timeit.repeat(call, number=1, repeat=4)[1:]))


def create_ott_conjugate_solver() -> Fit:
    """Return OTT's L-BFGS solver for a potential of ours. This runs in OTT's environment."""
    import jax
    from ott.neural.networks.layers.conjugate import FenchelConjugateLBFGS

    jax.config.update("jax_enable_x64", True)

    def bind_potential(network: Any, targets: Rows, tolerance: float) -> Any:
        solver = FenchelConjugateLBFGS(gtol=tolerance, max_iter=200, max_linesearch_iter=20)
        potential = partial(jax.tree.map(jax.numpy.asarray, network), context=np.zeros(0))
        solve = jax.jit(jax.vmap(lambda y: solver.solve(potential, y).grad))

        def measure() -> tuple[float, float]:
            seconds = time_call(lambda: solve(targets).block_until_ready())
            errors = jax.vmap(jax.grad(potential))(solve(targets)) - targets
            return seconds, float(np.mean(np.linalg.norm(errors, axis=1) <= tolerance))

        return SimpleNamespace(measure=measure)

    return bind_potential


def time_ott_inverse(model: Any, data: Rows) -> tuple[float, float]:
    """Return OTT's seconds on the same potential and tolerance, and the fraction that it solves."""
    import jax

    from benchmarks import speed  # Pickle must name this module, also when it is `__main__`.
    from brenier.model.inference import TOLERANCE

    network = jax.tree.map(partial(np.asarray, dtype=np.float64), model.generator)
    tolerance = 2 * TOLERANCE * data.shape[1] ** 0.5  # Its norm is a sum, and ours a mean.
    bind_potential = create_fit_in_environment("ott", speed.create_ott_conjugate_solver)
    return bind_potential(network, model.coordinates.data.encode(data), tolerance).measure()


def benchmark_calls() -> None:
    import brenier

    print("| Columns | Call | brenier, rows/s | Peer, rows/s | Ratio |\n" + "| --- " * 5 + "|")
    for column_count, is_skewed in ((2, False), (10, True), (32, False)):
        data = generate_rows(20_000, column_count, is_skewed).astype(np.float64)
        model = brenier.fit(data, effort="quick")
        assert model.record["fallback"] is None, "The Gaussian baseline would be no test of speed."
        flow = create_zuko_fit(epoch_count=1)(data, None, 0)
        sample_count, rows = 200_000 // column_count**2 * 4, data[: 2**16 // column_count]
        ott_seconds, solved_fraction = time_ott_inverse(model, data[:1024])
        density_rate = len(rows) / time_call(partial(flow.log_prob, rows))
        sample_rate = sample_count / time_call(partial(flow.sample, sample_count))
        for name, argument, row_count, peer_rate in (
            ("sample", 200_000, 200_000, sample_rate),
            ("log_prob", rows, len(rows), density_rate),
            ("rank", rows, len(rows), density_rate),
            ("inverse", data[:1024], 1024, 1024 / ott_seconds),
        ):
            rate = row_count / time_call(partial(getattr(model, name), argument))
            suffix = f" ({solved_fraction:.0%} solved)" if name == "inverse" else ""
            print(
                f"| {column_count}, {model.coordinates.kind} | {name} | {rate:,.0f} "
                f"| {peer_rate:,.0f}{suffix} | {rate / peer_rate:.3g} |"
            )


def measure_command(command_line: str, directory: Path) -> tuple[float, float]:
    """Return a command's seconds and its peak resident megabytes."""
    start_time = time.perf_counter()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen(COMMAND + command_line.split(), cwd=directory, **streams)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"brenier {command_line} failed")
    return time.perf_counter() - start_time, usage.ru_maxrss / 1024


def write_generated_rows(path: Path, row_count: int, column_count: int) -> None:
    """Write in a child, since this process's peak memory would count for every later child."""
    program = (
        "import sys; from benchmarks.speed import generate_rows; from brenier.io.writing import "
        f"write_rows; write_rows(generate_rows({row_count}, {column_count}, True), sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", program, path], check=True)


def benchmark_commands(directory: Path) -> None:
    write_generated_rows(directory / "data.csv", 5000, 8)
    print("| Command | First run, s | With cached compilation, s |\n" + "| --- " * 3 + "|")
    for command_line in (
        "--help",
        "fit data.csv -o model",
        "inspect model",
        "sample model -n 1000 -o samples.csv",
        "score model data.csv -o scored.csv",
        "transport model data.csv --inverse -o noise.csv",
        "distance samples.csv data.csv",
        "evaluate samples.csv data.csv",
        "report model data.csv -o report.html",
    ):
        run_count = 4 if command_line == "--help" else 2
        first, *later = (measure_command(command_line, directory)[0] for _ in range(run_count))
        print(f"| `{command_line}` | {first:.2f} | {np.median(later):.2f} |", flush=True)


def benchmark_growth(directory: Path) -> None:
    print("| Command, 16 columns | Rows | Seconds | Peak MB |\n" + "| --- " * 4 + "|")
    for row_count in (1_000_000, 10_000_000):
        write_generated_rows(directory / "large.npy", row_count, 16)
        seconds, peak_megabytes = measure_command("fit large.npy -o model", directory)
        file_megabytes = (directory / "large.npy").stat().st_size / 2**20
        memory = f"{peak_megabytes:,.0f}, with {file_megabytes:,.0f} of data"
        print(f"| `fit` | {row_count:,} | {seconds:.1f} | {memory} |")
    for name, min_row_count, template in (
        ("sample", 300_000, "sample model -n {0} -o {0}.parquet"),
        ("transport", 300_000, "transport model {0}.parquet -o transported.parquet"),
        ("score", 70_000, "score model {0}.parquet -o scored.parquet"),
    ):
        for row_count in (100, min_row_count, 10 * min_row_count):
            if name != "sample" and not (directory / f"{row_count}.parquet").exists():
                measure_command(f"sample model -n {row_count} -o {row_count}.parquet", directory)
            seconds, peak_megabytes = measure_command(template.format(row_count), directory)
            if row_count > 100:  # The first run fills the compilation cache.
                print(f"| `{name}` | {row_count:,} | {seconds:.1f} | {peak_megabytes:,.0f} |")


if __name__ == "__main__":
    requested = sys.argv[1:] or ["calls", "commands", "growth"]
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_CACHE_HOME"] = directory
        if "commands" in requested:
            benchmark_commands(Path(directory))
        if "growth" in requested:
            benchmark_growth(Path(directory))
    if "calls" in requested:
        benchmark_calls()
