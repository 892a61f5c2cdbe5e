"""Renders a report as one HTML page."""

import base64
import io
import os
import warnings
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from brenier import __version__
from brenier.evaluation.result import SCORE_LABELS
from brenier.io.output_paths import check_output_path
from brenier.model import Model
from brenier.report.assessment import Assessment, judge
from brenier.report.comparison import compare
from brenier.report.plotting import COLORS, LARGE_AXES_INCHES
from brenier.report.sections import create_sections
from brenier.storage.paths import write_atomically


def write_report(
    model: Model | str | os.PathLike[str],
    data: Any,
    path: str | os.PathLike[str],
    *,
    source: Any = None,
    train: Any = None,
    weights: Any = None,
    source_weights: Any = None,
    seed: int = 0,
) -> Assessment:
    """Assess a model against data, and write the result as one self-contained HTML page.

    Args:
        model: a model, or its file.
        data: real rows or images, preferably held out from the fit.
        path: the file to write.
        source, train, weights, source_weights, seed: as in `compare`.

    Returns:
        The assessment at the top of the page, as `judge` returns it.

    Raises:
        BrenierError: if `path` is an input or cannot be written, and where `compare` raises.

    Example:
        >>> write_report(model, model.sample(40, seed=0), "report.html").headline
        'Too few rows to say how close to real'
    """
    inputs = {"model": model, "data": data, "source": source, "train": train}
    paths = {role: os.fspath(x) for role, x in inputs.items() if isinstance(x, str | os.PathLike)}
    path = Path(os.path.expanduser(path))
    check_output_path(path, paths.values())
    comparison = compare(
        model, data, source, train, weights=weights, source_weights=source_weights, seed=seed
    )
    assessment = judge(comparison)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["data_url"] = _encode_data_url
    environment.filters["is_large"] = lambda figure: figure.get_figwidth() >= LARGE_AXES_INCHES[0]
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        comparison=comparison,
        assessment=assessment,
        sections=create_sections(comparison),
        labels=SCORE_LABELS,
        summary=comparison.model.describe(),
        inputs={role: Path(name).name for role, name in paths.items()},
        colors=COLORS,
        version=__version__,
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, "utf-8", "replace")
    return assessment


def _encode_data_url(figure: Figure) -> str:
    """Return `figure` as an SVG data URL. The browser renders its text, in any writing system."""
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "brenier"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
