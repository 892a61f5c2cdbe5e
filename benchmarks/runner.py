"""Running jobs in fresh processes, one per core, with the results in a JSON Lines file."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any

type Job = dict[str, Any]
type Result = dict[str, Any]  # A job's fields, its time and its metrics.


def read_results(path: Path) -> list[Result]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def find_result(job: Job, results: list[Result]) -> Result | None:
    return next((result for result in results if job.items() <= result.items()), None)


def run_jobs(
    jobs: list[Job], results_path: Path, cores: list[int], data_directory: Path | None
) -> None:
    """Run each job that has no result in `results_path`, pinned to one of `cores`."""
    idle_cores: SimpleQueue[int] = SimpleQueue()
    for core in cores:
        idle_cores.put(core)
    results_path.parent.mkdir(parents=True, exist_ok=True)
    stored_results = read_results(results_path)

    def run_job(job: Job) -> None:
        command = [sys.executable, "-m", "benchmarks.worker", json.dumps(job)]
        command += [str(data_directory)] if data_directory else []
        core = idle_cores.get()
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {core})  # Pins this thread; the child inherits its affinity.
        child = subprocess.run(command, capture_output=True, text=True)
        idle_cores.put(core)
        if child.returncode:
            print(f"failed: {job}\n{child.stderr[-2000:]}", file=sys.stderr)
            return
        line = child.stdout.splitlines()[-1]
        print(line, file=sys.stderr)
        with results_path.open("a") as file:
            file.write(line + "\n")

    with ThreadPoolExecutor(len(cores)) as pool:
        list(pool.map(run_job, [job for job in jobs if not find_result(job, stored_results)]))
