"""Commands that turn a model into rows or images. Tables stream through in chunks."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import brenier
from brenier.cli.common import ModelPath, check_rows_output
from brenier.errors import BrenierError, log_warning

InputPath = Annotated[Path, Argument(help="A table with the model's columns, or images.")]
OutputPath = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        help="A .csv, .tsv, .parquet, .xlsx, .npy, .npz or .h5ad file; without it, CSV is "
        "printed. For images: a .png grid, a .npy file or a directory.",
    ),
]
Given = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Sets conditions, as in drug=A,dose=10.")
]


def sample_rows(
    model: ModelPath,
    n: Annotated[
        int | None, Option("-n", help="How many; by default 1,000 rows or 64 images.")
    ] = None,
    output: OutputPath = None,
    seed: Annotated[int | None, Option(help="Without one, each run gives new rows.")] = None,
    given: Given = None,
    given_file: Annotated[
        Path | None,
        Option(help="A table of conditions: one new row is drawn for each of its rows."),
    ] = None,
) -> None:
    """Draw new rows or images from a model."""
    loaded = brenier.load(model)
    conditions = parse_given(loaded, given)
    if given_file is not None:
        values = loaded.conditions.read_table(given_file)
        conditions = values | (conditions or {})
        n = max(map(len, values.values())) if n is None else n
    n = loaded.schema.default_sample_count if n is None else n
    loaded.schema.check_output(output, n, [model, given_file])
    loaded.schema.write_chunks(loaded.sample_blocks(n, seed, conditions), output)


def interpolate_rows(
    model: ModelPath,
    steps: Annotated[int, Option(help="Points along each path.")] = 10,
    paths: Annotated[int, Option(min=1, max=1000, help="How many paths.")] = 1,
    output: OutputPath = None,
    seed: Annotated[int, Option(help="Path k uses this seed plus k.")] = 0,
    given: Given = None,
) -> None:
    """Interpolate between draws of the noise. A grid of images has one path per line."""
    loaded = brenier.load(model)
    loaded.schema.check_output(output, steps * paths, [model])
    conditions = parse_given(loaded, given)
    chunks = (loaded.interpolate(steps, seed=seed + k, given=conditions) for k in range(paths))
    loaded.schema.write_chunks(chunks, output, rows_per_line=steps)


def score_rows(
    model: ModelPath,
    file: InputPath,
    output: OutputPath = None,
    given: Given = None,
    level: Annotated[
        float | None, Option(help="Add a column `inside` for the region that holds this fraction.")
    ] = None,
    calibration: Annotated[
        Path | None, Option(help="Unseen rows, with any conditions, to guarantee that fraction.")
    ] = None,
) -> None:
    """Append each row's log-density and center-outward rank."""
    from brenier.io.writing import write_chunks

    check_rows_output(output, model, file, calibration)
    loaded = brenier.load(model)
    conditions, region = parse_given(loaded, given), None
    if level is not None or calibration is not None:
        region = loaded.region(0.9 if level is None else level, calibration)
        log_warning(f"{region}.")

    def score_chunks() -> Iterator[Any]:
        missing_count = 0
        for chunk in loaded.schema.open_chunks(file):
            yield (frame := loaded.score(chunk, conditions, region))
            missing_count += frame.iloc[:, -1].isna().sum()
        if missing_count:
            log_warning(
                f"{missing_count:,} row(s) have missing or infinite values, and empty results."
            )

    write_chunks(score_chunks(), output, file)


def transport_rows(
    model: ModelPath,
    file: InputPath,
    inverse: Annotated[bool, Option("--inverse", help="Move data rows back.")] = False,
    output: OutputPath = None,
    given: Given = None,
) -> None:
    """Move source rows to the data side. Other columns pass through."""
    loaded = brenier.load(model)
    conditions = parse_given(loaded, given)
    schema = loaded.coordinates.source.schema if inverse else loaded.schema
    schema.check_output(output, 1, [model, file])
    move = loaded.inverse if inverse else loaded.transport
    chunks = (move(chunk, conditions) for chunk in loaded.schema.open_chunks(file))
    schema.write_chunks(chunks, output, file)


def parse_given(model: brenier.Model, arguments: list[str] | None) -> dict[str, Any] | None:
    """Parse --given. A comma starts another assignment only before a condition's name."""
    names = "|".join(map(re.escape, model.conditions.names))
    separator = re.compile(rf",\s*(?=(?:{names})=)", re.I)
    assignments = [item for argument in arguments or [] for item in separator.split(argument)]
    for assignment in assignments:
        if "=" not in assignment:
            raise BrenierError(f"--given is {assignment!r}; write it as NAME=VALUE.")
    return dict(assignment.split("=", 1) for assignment in assignments) or None
