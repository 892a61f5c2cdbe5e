"""Run a study case by case, cache each result, and write the figure and the metrics."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from brenier import __version__
from brenier.errors import BrenierError, require_choice, require_count, require_positive
from brenier.storage.paths import create_output_directory, write_atomically
from brenier.studies import STUDIES
from brenier.studies.plotting import save_figure

type CaseResult = dict[str, Any]


@dataclass(frozen=True)
class Study:
    """One experiment.

    Attributes:
        create_cases: Takes `quick` and returns the settings of every case.
        measure_case: Takes a case's settings as keywords and returns its metrics. The value of
            the key "plot_data" is cached, but omitted from the study's JSON file.
        present_results: Takes the results, each a case's settings merged with its metrics. Draws
            them on the figure and returns the findings as sentences.
    """

    create_cases: Callable[[bool], list[CaseResult]]
    measure_case: Callable[..., CaseResult]
    present_results: Callable[[list[CaseResult], Figure], list[str]]


def load_study(name: str) -> Study:
    """Import the study that `STUDIES` lists under `name`."""
    require_choice("study", name, STUDIES)
    module, attribute = STUDIES[name][0].split(".")
    return getattr(import_module(f"brenier.studies.{module}"), attribute)


def run_study(
    name: str,
    output_directory: Path,
    quick: bool = False,
    callback: Callable[[int, int, CaseResult], None] | None = None,
    length: float | None = None,
    seed_count: int | None = None,
) -> CaseResult:
    """Measure the cases that `output_directory` has not cached, and return findings and metrics.

    Args:
        name: A key of `STUDIES`.
        output_directory: Receives the figure, the JSON file and the cache.
        quick: Whether to run the study's short cases.
        callback: Called with the case's number, the case count and the case before a measurement.
        length: The fraction of their published step counts that the image presets run.
        seed_count: Run only the cases whose seed is below this.
    """
    study = load_study(name)
    cases = study.create_cases(quick)
    if length is not None:
        require_positive("length", length)
        if not any("length" in case for case in cases):
            raise BrenierError(f"`length` applies to image presets; the study {name!r} runs none.")
        cases = [case | {"length": length} if "length" in case else case for case in cases]
    if seed_count is not None:
        require_count("seeds", seed_count)
        cases = [case for case in cases if case.get("seed", 0) < seed_count]

    create_output_directory(output_directory / "cases")
    results = []
    for case_number, case in enumerate(cases, 1):
        path = get_cache_path(study, case, output_directory)
        if not path.exists():
            if callback is not None:
                callback(case_number, len(cases), case)
            _write_json(case | study.measure_case(**case), path)
        results.append(json.loads(path.read_text()))

    stem = f"{name}-quick" if quick else name
    figure = Figure(layout="constrained")
    summary = {
        "study": name,
        "quick": quick,
        "figure": f"{stem}.png",
        "numbers": f"{stem}.json",
        "findings": study.present_results(results, figure),
        "cases": [{key: result[key] for key in result if key != "plot_data"} for result in results],
    }
    save_figure(figure, output_directory / f"{stem}.png")
    _write_json(summary, output_directory / f"{stem}.json", indent=1)
    return summary


def get_cache_path(study: Study, case: CaseResult, output_directory: Path) -> Path:
    """Return the case's result file, shared by all studies with this measurement and release."""
    digest = hashlib.sha256(json.dumps([__version__, case], sort_keys=True).encode()).hexdigest()
    measurement_name = study.measure_case.__name__.strip("_")
    return output_directory / "cases" / f"{measurement_name}-{digest[:16]}.json"


def _write_json(content: CaseResult, path: Path, indent: int | None = None) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=indent, default=lambda x: x.tolist()))


def create_case_grid(**settings: Any) -> list[CaseResult]:
    """Return the Cartesian product of `settings`. Values other than lists and ranges are fixed."""
    axes = [value if isinstance(value, list | range) else [value] for value in settings.values()]
    return [dict(zip(settings, values, strict=True)) for values in product(*axes)]


def group_results(results: Iterable[CaseResult], *keys: str) -> dict[Any, list[CaseResult]]:
    """Group `results` by the value of one key or the tuple of several, in order of appearance."""
    groups = defaultdict(list)
    for result in results:
        values = tuple(result[key] for key in keys)
        groups[values if len(keys) > 1 else values[0]].append(result)
    return dict(groups)


def select_results(results: Iterable[CaseResult], **settings: Any) -> list[CaseResult]:
    """Return the results with the given `settings`. None matches a missing key."""
    return [x for x in results if all(x.get(key) == value for key, value in settings.items())]


def compute_median(results: Iterable[CaseResult], key: str) -> float:
    """Return the median of `key` over the results that have it, or NaN if none does."""
    return float(np.median([result[key] for result in results if key in result] or np.nan))


def select_median_result(results: list[CaseResult], key: str) -> CaseResult:
    """Return the result with the upper median of `key`. Results without it sort last."""
    return sorted(results, key=lambda result: result.get(key, np.inf))[len(results) // 2]
