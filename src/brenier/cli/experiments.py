"""The `demo` and `study` commands."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from brenier.cli.common import AsJson, Seed
from brenier.cli.models import save_and_report
from brenier.storage.paths import create_output_directory
from brenier.studies import STUDIES

OutputDirectory = Annotated[Path, Option("--output", "-o", help="The output directory.")]


def run_demo_command(
    output_directory: OutputDirectory = Path("brenier-demo"),
    effort: Annotated[str, Option(help="quick, default or thorough.")] = "default",
    seed: Seed = 0,
) -> None:
    """Train a Brenier GAN on seven modes, and plot it."""
    from brenier.studies.demo import fit_demo, plot_demo

    create_output_directory(output_directory)
    model = fit_demo(effort, seed)
    save_and_report(model, output_directory / "mixture.brenier")
    figure_path = output_directory / "mixture.png"
    js = plot_demo(model, seed, figure_path)
    print(f"JS divergence from the true mixture: {js:.4f}\nFigure: {figure_path}")


def run_study_command(
    name: Annotated[str | None, Argument(help="Omit it to list the studies.")] = None,
    output_directory: OutputDirectory = Path("brenier-studies"),
    quick: Annotated[bool, Option("--quick", help="Run short cases: a few minutes.")] = False,
    length: Annotated[
        float | None, Option(help="The fraction of their full step counts that image presets run.")
    ] = None,
    seed_count: Annotated[
        int | None, Option("--seeds", help="Run at most this many seeds of each setting.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rerun an experiment of the paper or the slides. An interrupted study resumes."""
    if name is None:
        for study_name, (_, description) in STUDIES.items():
            print(f"{study_name:<16} {description}")
        return
    from brenier.studies.runner import run_study

    def print_progress(case_number: int, case_count: int, case: dict[str, object]) -> None:
        settings = ", ".join(f"{key}={value}" for key, value in case.items())
        print(f"[{case_number}/{case_count}] {settings}", file=sys.stderr)

    summary = run_study(name, output_directory, quick, print_progress, length, seed_count)
    print(json.dumps(summary, indent=2) if as_json else "\n".join(summary["findings"]))
    file_names = f"{summary['figure']} and {summary['numbers']}"
    print(f"Wrote {file_names} in {output_directory}.", file=sys.stderr)
