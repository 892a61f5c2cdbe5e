"""The sections of a report below its assessment: their text and their figures."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from brenier.errors import BrenierError
from brenier.generators import UnconstrainedGenerator
from brenier.report import column_plots, image_plots, model_plots
from brenier.report.comparison import Comparison
from brenier.report.plotting import COLORS


class Section(NamedTuple):
    """`figures` are pairs of a caption and a figure. `legend` has keys of `COLORS`."""

    title: str
    text: str
    figures: Sequence[tuple[str, Figure]] = ()
    legend: Sequence[str] = ()
    shows_captions: bool = False


def create_sections(comparison: Comparison) -> Iterator[Section]:
    """Yield the sections that apply to the model: first one for each plot of its modality."""
    builders = {
        "plot_marginals": _create_marginals_section,
        "plot_pairs": _create_pairs_section,
        "plot_displacements": _create_displacements_section,
        "plot_ranks": _create_ranks_section,
        "plot_images": _create_images_section,
        "plot_interpolation": _create_interpolation_section,
        "plot_nearest": _create_nearest_images_section,
    }
    yield from filter(None, (builders[name](comparison) for name in comparison.modality.plots))
    yield _create_memorization_section(comparison)
    yield _create_training_section(comparison)
    yield _create_convexity_section(comparison)


def _create_marginals_section(comparison: Comparison) -> Section:
    errors = comparison.column_errors
    names = list(errors)[: column_plots.MAX_COLUMN_COUNT]
    text = (
        "Largest error first"
        if len(names) == len(errors)
        else f"The {len(names)} of {len(errors):,} columns with the largest error"
    )
    text += (
        ". The error is the Kolmogorov–Smirnov statistic, or the largest difference in a "
        "category's frequency."
    )
    if given_names := comparison.model.conditions.given_names:
        text += f" Rows are generated under the data's values of {', '.join(given_names)}."
    figures = [(x, column_plots.plot_marginals(comparison, [x], legend=False)) for x in names]
    return Section("Columns", text, figures, list(COLORS)[: 3 if comparison.source else 2])


def _create_pairs_section(comparison: Comparison) -> Section | None:
    figures = [
        (" and ".join(pair), column_plots.plot_pairs(comparison, [pair], legend=False))
        for pair in column_plots.select_pairs(comparison)
    ]
    text = (
        "Alternately, the pairs with the largest error in rank correlation and the most correlated."
    )
    return Section("Pairs", text, figures, ["data", "model"]) if figures else None


def _create_displacements_section(comparison: Comparison) -> Section | None:
    if isinstance(comparison.model.generator, UnconstrainedGenerator):
        return None
    views = model_plots.DISPLACEMENT_VIEWS[: len(comparison.column_names)]
    text = "Rows before and after the map."
    if "columns" in views:
        text += " For each column, the median displacement and its 10th and 90th percentiles."
    if comparison.source is None:
        text += " The noise is scaled to the data's means and standard deviations."
    try:
        figures = [(view, model_plots.plot_displacements(comparison, [view])) for view in views]
    except BrenierError as error:
        return Section("Displacements", f"Omitted. {error}")
    return Section("Displacements", text, figures)


def _create_ranks_section(comparison: Comparison) -> Section | None:
    if comparison.source or isinstance(comparison.model.generator, UnconstrainedGenerator):
        return None
    try:
        (expected,), (actual,) = model_plots.compute_coverage(comparison, np.array([0.9]))
    except BrenierError as error:
        return Section("Rank calibration", f"Omitted. {error}")
    text = (
        f"The central region that covers {expected:.0%} of generated rows covers {actual:.0%} of "
        f"{len(comparison.ranks[1]):,} rows of the data. Below the band the model is too narrow, "
        "and above it too wide. Generated rows are the reference, since ranks of rounded columns "
        "need not be uniform under an exact model."
    )
    return Section("Rank calibration", text, [("Coverage", model_plots.plot_ranks(comparison))])


def _create_images_section(comparison: Comparison) -> Section:
    names = ["source", "model", "data"] if comparison.source else ["model", "data"]
    figures = [(name.capitalize(), image_plots.plot_images(comparison, name)) for name in names]
    return Section("Images", "Sampled at random.", figures, shows_captions=True)


def _create_interpolation_section(comparison: Comparison) -> Section:
    endpoints = "source images" if comparison.source else "noise points"
    figures = [("Paths", image_plots.plot_interpolation(comparison))]
    return Section("Interpolation", f"Each row is a path between two {endpoints}.", figures)


def _create_nearest_images_section(comparison: Comparison) -> Section:
    record = "image of the data" if comparison.train is None else "training image"
    text = f"Each generated image is above its nearest {record}. Distance increases to the right."
    return Section("Nearest images", text, [("Pairs", image_plots.plot_nearest(comparison))])


def _create_memorization_section(comparison: Comparison) -> Section:
    records = "the data's" if comparison.train is None else "the training"
    text = (
        f"Distances to the closest of {records} {comparison.row_noun}. The curve of a model that "
        "memorizes them lies to the left of the data's."
    )
    if comparison.model.conditions.columns:
        text += " Distances use only the modelled numbers; rare categories are checked separately."
    text += " Passing this check is no guarantee of privacy."
    return Section("Memorization", text, [("Distances", model_plots.plot_copying(comparison))])


def _create_training_section(comparison: Comparison) -> Section:
    model = comparison.model
    keys = model_plots.list_history_keys(model)
    text = "" if keys else "There is no training history. "
    if "held_out" in keys:
        text += "The validation loss is on rows that the fit held out, and lower is better. "
    if fallback := model.record["fallback"]:
        text += f"The fit selected {fallback}."
    elif keys:
        text += "The dotted line marks the selected step."
    return Section("Training", text, [(x, model_plots.plot_training(model, [x])) for x in keys])


def _create_convexity_section(comparison: Comparison) -> Section:
    model = comparison.model
    if isinstance(model.generator, UnconstrainedGenerator):
        consequence = "It has no inverse, density or ranks, and is not an optimal map."
    elif model.generator.convex:
        consequence = (
            "So no other map onto the same distribution has a lower transport cost, in "
            f"{model.coordinates.kind} coordinates."
        )
    elif model.convexity_result is None:
        consequence = "Check it with model.convexity()."
    elif model.convexity_result.passed:
        consequence = "A check that finds no negative curvature is evidence, not proof."
    else:
        consequence = (
            "So the map is not optimal and may not be injective, and it has no inverse, density or "
            "ranks. Fit with the generator 'convex' if you need those."
        )
    return Section("Convexity", f"{model.describe()['convexity'].capitalize()}. {consequence}")
