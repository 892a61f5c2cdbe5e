"""Options and output that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from brenier.config.option_types import split_list

Columns = Annotated[
    str | None, Option(help="Names or indices of the columns to use, separated by commas.")
]
Seed = Annotated[int, Option(help="Random seed. Equal seeds give equal results.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
ModelPath = Annotated[Path, Argument(help="A file that `brenier fit` wrote.")]


def split_columns(columns: str | None) -> list[str] | None:
    """Split `columns` as one CSV record, so that a quoted name may contain commas."""
    return None if columns is None else split_list(columns)


def check_rows_output(output: Path | None, *inputs: Path | None) -> None:
    """Raise unless a table can be written to `output` without overwriting one of `inputs`."""
    from brenier.io.output_paths import check_output_path
    from brenier.io.writing import check_output_format

    if output is not None:
        check_output_path(output, inputs)
        check_output_format(output)


def print_result(result: Any, as_json: bool) -> None:
    """Print `result` as text, or `result.to_dict()` as JSON."""
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
