"""Run one method on one problem in this process, and print the result as JSON."""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import adversarial, peers, problems, tables
from benchmarks.environments import create_fit_in_environment
from benchmarks.runner import Job, Result


def create_brenier_fit(**options: Any) -> peers.Fit:
    from brenier import fit

    return lambda data, source, seed: fit(data, source, seed=seed, **options)


METHODS = {
    "brenier": create_brenier_fit,
    "brenier-thorough": partial(create_brenier_fit, effort="thorough"),
    **{f"brenier-{x}": partial(create_brenier_fit, objective=x) for x in adversarial.OBJECTIVES},
    "paper": partial(create_brenier_fit, preset="paper-mixture"),
    "ott": partial(create_fit_in_environment, "ott", peers.create_ott_fit),
    "ott-tutorial": partial(
        create_fit_in_environment, "ott", partial(peers.create_ott_fit, step_count=5000)
    ),
    "pot-linear": peers.create_pot_linear_fit,
    "zuko-nsf": peers.create_zuko_fit,
    "nsf": partial(tables.create_flow_fit, "NSF"),
    "maf": partial(tables.create_flow_fit, "MAF"),
    "mixture": tables.create_mixture_fit,
    "ctgan": tables.create_ctgan_fit,
}
FAMILIES = {
    "maps": problems.create_map_task,
    "densities": problems.create_density_task,
    "adversarial": adversarial.create_density_task,
    "modes": adversarial.create_modes_task,
    "cells": problems.create_cell_task,
    "tables": tables.create_table_task,
}


def measure_job(job: Job, data_directory: Path | None) -> Result:
    """Time the fit, with compilation and without imports, then score it."""
    task = FAMILIES[job["family"]](job["problem"], job["seed"], job["rows"], data_directory)
    fit = METHODS[job["method"]]()
    start_time = time.perf_counter()
    model = fit(task.data, task.source, job["seed"])
    return job | {"seconds": time.perf_counter() - start_time} | task.compute_metrics(model)


if __name__ == "__main__":
    data_directory = Path(sys.argv[2]) if len(sys.argv) > 2 else None
    print(json.dumps(measure_job(json.loads(sys.argv[1]), data_directory)))
