"""Commands that take samples and no model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import brenier
from brenier.cli.common import (
    AsJson,
    Columns,
    Seed,
    check_rows_output,
    print_result,
    split_columns,
)
from brenier.errors import BrenierError, require_count
from brenier.io.output_paths import check_output_path

MAX_OPTIMAL_SAMPLE_COUNT = 10_000_000
_CHUNK_VALUE_COUNT = 2**20

SamplePath = Annotated[Path, Argument(help="A table, such as a CSV or .npy file; or images.")]
WeightColumn = Annotated[str | None, Option(help="The column of that sample's row weights.")]


def evaluate_samples(
    samples: SamplePath,
    reference: Annotated[Path, Argument(help="Held-out real rows.")],
    train: Annotated[
        Path | None, Option(help="The training rows, to check for memorization.")
    ] = None,
    columns: Columns = None,
    coordinates: Annotated[str, Option(help="standardized, or raw as for images.")] = "auto",
    sample_weights: WeightColumn = None,
    reference_weights: WeightColumn = None,
    panel: Annotated[
        Path | None, Option(help="A .png file for images above their nearest ones in --train.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Score generated rows or images against real ones."""
    if panel is not None:
        _check_panel_output(panel, samples, reference, train)
    scores = brenier.evaluate(
        samples,
        reference,
        train,
        columns=split_columns(columns),
        coordinates=coordinates,
        sample_weights=sample_weights,
        reference_weights=reference_weights,
        seed=seed,
    )
    if panel is not None:
        from brenier.evaluation import nearest_panel
        from brenier.io.images import write_images

        write_images(nearest_panel(samples, train, seed=seed)[None], panel)
    print_result(scores, as_json)


def _check_panel_output(panel: Path, samples: Path, reference: Path, train: Path | None) -> None:
    from brenier.io.images import check_image_output, is_image_input

    if train is None or not is_image_input(train):
        raise BrenierError("--panel shows the nearest training images; give those with --train.")
    if panel.suffix.lower() != ".png":
        raise BrenierError(f"Cannot draw {str(panel)!r}; end its name in .png.")
    check_image_output(panel, 1, [samples, reference, train])


def compute_distance(
    a: SamplePath,
    b: SamplePath,
    p: Annotated[int, Option("-p", help="1 for W1, 2 for W2.")] = 1,
    method: Annotated[str, Option(help="exact, subsample, sliced, sinkhorn or critic.")] = "auto",
    columns: Columns = None,
    a_weights: WeightColumn = None,
    b_weights: WeightColumn = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Compute the Wasserstein distance between two samples."""
    distance = brenier.wasserstein(
        a,
        b,
        p,
        method,
        columns=split_columns(columns),
        a_weights=a_weights,
        b_weights=b_weights,
        seed=seed,
    )
    print_result(distance, as_json)


def compute_optimal_generator(
    points: Annotated[Path, Argument(help="A CSV or .npy file.")],
    lipschitz: Annotated[
        float | None, Option(help="The Lipschitz constant. By default, the threshold.")
    ] = None,
    latent_dim: Annotated[int, Option(help="1 or 2.")] = 1,
    columns: Columns = None,
    plot: Annotated[Path | None, Option(help="A .png, .svg or .pdf file for a plot.")] = None,
    n: Annotated[int, Option("-n", help="The number of samples to write to --output.")] = 1000,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .csv, .tsv or .npy file for samples.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Compute the Lipschitz generator that is closest to POINTS in W1."""
    import numpy as np

    from brenier.io.writing import check_output_format, write_chunks

    require_count("-n", n, minimum=0)
    if n > MAX_OPTIMAL_SAMPLE_COUNT:
        raise BrenierError(
            f"-n is {n:,}; the limit is {MAX_OPTIMAL_SAMPLE_COUNT:,} samples. For more, call "
            "`brenier.optimal_generator(...).sample(n, seed)` repeatedly with different seeds."
        )
    check_rows_output(output, points, plot)
    check_output_format(output, n)
    if plot is not None:
        check_output_path(plot, [points])
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise BrenierError(f"Cannot draw {str(plot)!r}; end its name in .png, .svg or .pdf.")
    generator = brenier.optimal_generator(
        points, lipschitz, latent_dim=latent_dim, columns=split_columns(columns), seed=seed
    )
    if output is not None:
        column_count = generator.points.shape[1]
        check_output_format(output, n, column_count)
        latent_values = np.random.default_rng(seed).random((n, generator.latent_dim))
        chunks = np.array_split(latent_values, 1 + n * column_count // _CHUNK_VALUE_COUNT)
        write_chunks(map(generator, chunks), output)
    if plot is not None:
        from brenier.optimal.plot import plot_generator
        from brenier.studies.plotting import save_figure

        save_figure(plot_generator(generator), plot)
    print_result(generator, as_json)
