"""The command that writes a model's report."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from brenier.cli.common import ModelPath, Seed


def write_model_report(
    model: ModelPath,
    data: Annotated[Path, Argument(help="Real rows or images, preferably held out.")],
    output: Annotated[Path, Option("--output", "-o", help="The page to write.")] = Path(
        "report.html"
    ),
    source: Annotated[Path | None, Option(help="Source rows, if the fit had a source.")] = None,
    train: Annotated[
        Path | None, Option(help="The training rows, for the memorization check.")
    ] = None,
    weights: Annotated[str | None, Option(help="The column of weights in DATA.")] = None,
    source_weights: Annotated[str | None, Option(help="The column of weights in --source.")] = None,
    seed: Seed = 0,
) -> None:
    """Assess a model against DATA, in one HTML page."""
    from brenier.report import write_report

    assessment = write_report(
        model,
        data,
        output,
        source=source,
        train=train,
        weights=weights,
        source_weights=source_weights,
        seed=seed,
    )
    print(f"{assessment}\nSaved the report to {str(output)!r}.", file=sys.stderr)
