"""The options of `fit`. The function, the command and the estimators derive theirs from here."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, NamedTuple

from brenier.config.option_types import (
    Bounds,
    Choice,
    ColumnList,
    Component,
    Count,
    FilePath,
    Flag,
    OptionType,
    Positive,
    Weights,
)
from brenier.errors import BrenierError

EFFORTS = {"quick": 0.25, "default": 1.0, "thorough": 8.0}
"""The number of rows processed, relative to the default."""

type Columns = Sequence[str | int] | str | int | None


class OptionSpec(NamedTuple):
    """One option.

    Attributes:
        description: for the command line and for Python.
        python_note: what else Python accepts.
        affects_model: False if a resumed fit may change the option.
        in_estimators: False if the scikit-learn estimators set the option themselves, or lack it.
    """

    type: OptionType
    description: str
    python_note: str = ""
    affects_model: bool = True
    in_estimators: bool = True


def declare_option(default: Any, *args: Any, **kwargs: Any) -> Any:
    return field(default=default, metadata={"spec": OptionSpec(*args, **kwargs)})


@dataclass(frozen=True, eq=False)
class FitOptions:
    """The arguments of `fit`, with their types checked."""

    data: Any
    source: Any = None
    _: KW_ONLY
    objective: Any = declare_option(
        "auto",
        Component(),
        "dual, likelihood, gan, wgan and more; an unknown name lists them all.",
        "Or an `Objective`.",
    )
    generator: Any = declare_option(
        "auto", Component(), "convex, conv, icnn, recu, requ or free.", "Or an Equinox module."
    )
    critic: Any = declare_option(
        "auto",
        Component(),
        "fourier, plain, conv, groupsort or groupsort-rows.",
        "Or an Equinox module.",
    )
    preset: Any = declare_option(
        None,
        Component(),
        "paper-mixture, paper-mnist, paper-fashion, paper-norb or vanilla-gan. Other options "
        "replace single parts of it.",
        "Or a `FitConfig`.",
    )
    coordinates: str = declare_option(
        "auto",
        Choice(("auto", "raw", "standardized", "marginal")),
        "raw, standardized or marginal: the units in which the map is optimal.",
    )
    columns: Columns = declare_option(
        None, ColumnList(), "The names or positions of the columns to model.", in_estimators=False
    )
    exclude: Columns = declare_option(
        None, ColumnList(), "Columns to leave out.", in_estimators=False
    )
    categories: Columns = declare_option(
        None, ColumnList(), "Columns to take as categories, with every value stored."
    )
    given: Columns = declare_option(None, ColumnList(), "Columns to condition on.")
    weights: Any = declare_option(
        None,
        Weights(),
        "The column that weighs the rows of the data.",
        "Or one number per row.",
        in_estimators=False,
    )
    source_weights: Any = declare_option(
        None, Weights(), "The same for the source.", in_estimators=False
    )
    bounds: Mapping[Any, tuple[float | None, float | None]] | None = declare_option(
        None,
        Bounds(),
        "Limits of columns, as in age=0:120,income=0:inf.",
        "In Python, a dictionary of (low, high); an end that is None is inferred.",
    )
    noise: str = declare_option(
        "auto", Choice(("auto", "gaussian", "cube", "unit-cube")), "gaussian, cube or unit-cube."
    )
    latent_dim: int | None = declare_option(
        None, Count(maximum=4096), "The dimension of the noise, for the generator free."
    )
    penalty: Any = declare_option(
        "auto", Component(), "midpoint, curvature or none.", "Or a `Penalty`."
    )
    gamma: float | None = declare_option(None, Positive(allow_zero=True), "The penalty's weight.")
    kappa: float | None = declare_option(
        None, Positive(allow_zero=True), "The strong convexity that the penalty requires."
    )
    pairs: int | None = declare_option(
        None, Count(maximum=2**16), "The penalty's point pairs per step."
    )
    effort: str = declare_option("default", Choice(tuple(EFFORTS)), "quick, default or thorough.")
    warm_start: bool = declare_option(False, Flag(), "Whether to begin with a quick semi-dual fit.")
    steps: int | None = declare_option(None, Count(maximum=10**9), "The number of training steps.")
    batch_size: int | None = declare_option(None, Count(2, 2**16), "The number of rows per step.")
    learning_rate: float | None = declare_option(
        None, Positive(), "The generator's peak learning rate."
    )
    time_budget: float | None = declare_option(
        None, Positive(), "Seconds to finish within; the schedule is compressed to fit."
    )
    checkpoint: str | os.PathLike[str] | None = declare_option(
        None,
        FilePath(),
        "A file to save the run to every few seconds, and to resume from if it exists.",
        affects_model=False,
        in_estimators=False,
    )
    seed: int = declare_option(
        0, Count(minimum=0), "Equal seeds give equal models.", in_estimators=False
    )
    previews: str | os.PathLike[str] | None = declare_option(
        None,
        FilePath(),
        "A directory for grids of an image model's samples during training.",
        affects_model=False,
        in_estimators=False,
    )
    progress: bool | Callable[[Any], None] | None = declare_option(
        None,
        Flag(allow_callable=True),
        "Whether to show a progress bar; by default, on terminals.",
        "Or a function to call with the `TrainingRun` after each chunk of steps.",
        affects_model=False,
        in_estimators=False,
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if option.name in OPTION_SPECS and value is not option.default:
                OPTION_SPECS[option.name].type.check(option.name, value)
        if self.source is not None and self.noise != "auto":
            raise BrenierError("Give either a source sample or a kind of noise, not both.")
        if self.source is None and self.source_weights is not None:
            raise BrenierError("source_weights needs a source sample; give one, or use weights.")

    @property
    def input_paths(self) -> list[str]:
        return [os.fspath(x) for x in (self.data, self.source) if isinstance(x, str | os.PathLike)]


OPTION_SPECS: dict[str, OptionSpec] = {
    option.name: option.metadata["spec"] for option in fields(FitOptions) if option.metadata
}
