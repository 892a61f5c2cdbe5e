"""The demo: a convex Brenier GAN on the paper's mixture, with its samples, density and map."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from brenier.fitting import fit
from brenier.model import Model
from brenier.studies.mixtures import (
    JS_SAMPLE_COUNT,
    PAPER_AXIS_LIMIT,
    PAPER_ROW_COUNT,
    compute_paper_mixture_js,
    sample_paper_rows,
)
from brenier.studies.plotting import (
    compute_histogram,
    create_axes_grid,
    create_square_grid,
    plot_field,
    save_figure,
)


def fit_demo(effort: str, seed: int) -> Model:
    return fit(sample_paper_rows(seed), objective="gan", effort=effort, seed=seed)


def plot_demo(model: Model, seed: int, path: Path) -> float:
    """Plot the training rows of `seed`, samples, density and map; return the samples' JS."""
    samples, limit = model.sample(JS_SAMPLE_COUNT, seed=0), PAPER_AXIS_LIMIT
    js = compute_paper_mixture_js(samples)
    fields = {
        "Training rows": compute_histogram(sample_paper_rows(seed), limit),
        f"Samples (JS {js:.4f})": compute_histogram(samples[:PAPER_ROW_COUNT], limit),
        "Exact density": np.exp(model.log_prob(create_square_grid(-limit, limit, 140))),
    }
    figure = Figure(layout="constrained")
    *field_axes, map_axes = create_axes_grid(figure, 1, 4, 3.2, 3.3)
    for axes, (title, values) in zip(field_axes, fields.items(), strict=True):
        plot_field(axes, values, limit, title)
    noise = np.random.default_rng(0).standard_normal((8000, 2))
    map_axes.scatter(*model.transport(noise).T, c=np.arctan2(*noise.T), s=1, cmap="hsv")
    map_axes.set(xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal")
    map_axes.set_title("Map (colour: angle of the noise)", fontsize=10)
    save_figure(figure, path)
    return js
