"""Benchmark results as a Markdown table and as a plot of error against time."""

import math
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.runner import Result

METRIC_LABELS = {
    "uvp": "L2-UVP, %",
    "js": "JS",
    "kl": "KL",
    "outside": "outside the modes, %",
    "energy": "energy distance",
    "auc": "AUC",
    "nll": "NLL",
    "closeness": "DCR ratio",
}


def format_table(results: list[Result]) -> str:
    """Return a row for each problem and metric: the median (worst) value and the median time."""
    methods = list(dict.fromkeys(result["method"] for result in results))
    rows = [["Problem", "Metric", *methods], ["---"] * (2 + len(methods))]
    for problem in dict.fromkeys(result["problem"] for result in results):
        for metric, label in METRIC_LABELS.items():
            runs = [run for run in results if run["problem"] == problem and metric in run]
            if runs:
                summaries = (_format_summary(runs, method, metric) for method in methods)
                rows.append([problem, label, *summaries])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _format_summary(results: list[Result], method: str, metric: str) -> str:
    runs = pd.DataFrame(result for result in results if result["method"] == method)
    if runs.empty:
        return ""
    worst = runs[metric].agg("min" if metric == "closeness" else "max", skipna=False)
    return f"{runs[metric].median(skipna=False):.3g} ({worst:.3g}), {runs.seconds.median():.0f} s"


def plot_results(results: list[Result], path: Path) -> None:
    """Plot each method's median error against its median time, in a panel for each problem."""
    frame = pd.DataFrame(results)
    metric = next(name for name in ("uvp", "kl", "js", "energy", "auc") if name in frame)
    problems = frame.dropna(subset=metric).groupby("problem", sort=False)
    column_count = min(len(problems), 4)
    row_count = math.ceil(len(problems) / column_count)
    figure = Figure(figsize=(2.7 * column_count, 2.6 * row_count + 0.4), layout="constrained")
    colors = {method: f"C{index}" for index, method in enumerate(frame.method.unique())}
    for index, (problem, runs) in enumerate(problems, 1):
        axes = figure.add_subplot(row_count, column_count, index)
        medians = runs.groupby("method", sort=False)[["seconds", metric]].median()
        for method, seconds, error in medians.itertuples():
            style = {"color": colors[method], "label": method if index == 1 else None}
            if method == "pot-linear":
                axes.axhline(error, linestyle=":", **style)
            else:
                axes.plot(seconds, error, "o", **style)
        scale = "linear" if metric in ("energy", "auc") else "log"
        axes.set(title=problem, yscale=scale, xlim=(0, None))
    figure.supxlabel("seconds on one core, compilation included")
    figure.supylabel(METRIC_LABELS[metric])
    figure.legend(loc="outside upper center", ncols=len(colors))
    figure.savefig(path, dpi=90)
