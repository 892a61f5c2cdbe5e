"""Run one benchmark and print its table.

Results accumulate in benchmarks/results/, so an interrupted run resumes. Delete that directory to
measure again.
"""

import argparse
import os
import sys
from pathlib import Path

from benchmarks import adversarial
from benchmarks.report import format_table, plot_results
from benchmarks.runner import Job, find_result, read_results, run_jobs

KOROTIN_MAPS = [f"korotin-{dim}" for dim in (2, 4, 8, 16, 32, 64, 128)]
GENERATED_MAPS = ["warp-12", "radial-6", "chain-5", "chain-10"]
DENSITIES = ["mixture", "pinwheel", "moons", "banana", "rings"]
CELLS = ["kang", "sachs-pma", "sachs-u0126", "sachs-g0076"]
TABLES = ["wine", "magic", "abalone", "housing", "red-wine", "sachs-pma"]


def create_jobs(
    family: str, problems: list[str], methods: list[str], row_count: int = 0, seed_count: int = 3
) -> list[Job]:
    """Return one job for each seed, problem and method. Only generated data has a `row_count`."""
    return [
        {"family": family, "problem": problem, "method": method, "seed": seed, "rows": row_count}
        for seed in range(seed_count)
        for problem in problems
        for method in methods
    ]


def create_benchmarks(has_data: bool) -> dict[str, list[Job]]:
    """Return each benchmark's jobs. Those that read the data directory need `has_data`."""
    korotin, cells, tables = (KOROTIN_MAPS, CELLS, TABLES) if has_data else ([], [], [])
    map_methods = ["brenier", "ott", "ott-tutorial", "pot-linear"]
    density_methods = ["brenier", "brenier-thorough", "zuko-nsf"]
    gan_problems = list(adversarial.DENSITIES)
    objectives = [f"brenier-{name}" for name in adversarial.OBJECTIVES]
    modes = [name + suffix for name in adversarial.MIXTURES for suffix in ("", "/source")]
    return {
        "maps": create_jobs("maps", korotin + GENERATED_MAPS, map_methods, 50_000)
        + create_jobs("maps", korotin[3:4], ["brenier"], 50_000, seed_count=10)[3:],
        "record": create_jobs("maps", korotin[:4], ["brenier-thorough"], 4_000_000),
        "gan": create_jobs("adversarial", gan_problems, ["brenier-gan"], 60_000, seed_count=10)
        + create_jobs("adversarial", gan_problems, ["brenier"], 60_000)
        + create_jobs("adversarial", ["mixture"], ["paper"], 60_000),
        "objectives": create_jobs("adversarial", gan_problems, objectives, 60_000, seed_count=1),
        "modes": create_jobs("modes", modes, ["brenier"], 3000),
        "densities": create_jobs("densities", DENSITIES, density_methods, 60_000),
        "cells": create_jobs("cells", cells, ["brenier", "pot-linear"], seed_count=10)
        + create_jobs("cells", cells, ["ott"]),
        "tables": create_jobs("tables", tables, ["brenier", "mixture", "nsf", "maf"])
        + create_jobs("tables", tables[:4], ["ctgan"], seed_count=1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("name", choices=create_benchmarks(has_data=True))
    parser.add_argument(
        "--data", type=Path, help="a directory with w2bench/, single_cell/ and tables/"
    )
    parser.add_argument("--methods", nargs="+", help="run only these, such as brenier")
    parser.add_argument("--cores", type=int, nargs="+", help="one job runs on each; default: one")
    parser.add_argument("--results", type=Path, default=Path("benchmarks/results/results.jsonl"))
    parser.add_argument("--plot", type=Path, help="plot error against time in this file")
    options = parser.parse_args()
    jobs = create_benchmarks(options.data is not None)[options.name]
    if not jobs:
        parser.error(f"{options.name} needs --data")
    methods = {job["method"] for job in jobs}
    if not methods.issuperset(options.methods or ()):
        parser.error(f"the methods of {options.name} are {', '.join(sorted(methods))}")
    jobs = [job for job in jobs if job["method"] in (options.methods or methods)]
    first_core = min(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    run_jobs(jobs, options.results, options.cores or [first_core], options.data)
    stored_results = read_results(options.results)
    results = [result for job in jobs if (result := find_result(job, stored_results))]
    if results:
        print(format_table(results))
        if options.plot:
            plot_results(results, options.plot)
    if len(results) < len(jobs):
        sys.exit(f"{len(jobs) - len(results)} of {len(jobs)} jobs failed.")


if __name__ == "__main__":
    main()
