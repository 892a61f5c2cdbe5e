"""Everything in a report that depends on `Schema.modality`."""

from collections.abc import Callable
from typing import NamedTuple

from brenier.errors import BrenierError
from brenier.preprocessing.schema import Schema


class Modality(NamedTuple):
    """The settings of a report for one kind of rows.

    Attributes:
        max_set_size: the number of rows in each scored set.
        min_generated_count, max_generated_count: the number of rows that the model generates.
        coordinates: those of all distances, as `ColumnScaler` takes them.
        distance_unit: the page's name for the unit of those distances.
        plots: the names of the plot functions that are specific to the modality.
        list_columns: returns the names of the value columns that are assessed one by one.
    """

    max_set_size: int
    min_generated_count: int
    max_generated_count: int
    coordinates: str
    distance_unit: str
    plots: tuple[str, ...]
    list_columns: Callable[[Schema], list[str]]

    def require_plot(self, name: str) -> None:
        if name not in self.plots:
            raise BrenierError(
                f"{name} does not apply to this model's data; use {', '.join(self.plots)}."
            )


def _list_table_columns(schema: Schema) -> list[str]:
    return [name if isinstance(name, str) else f"column {name}" for name in schema.value_names]


MODALITIES = {
    "table": Modality(
        max_set_size=1000,
        min_generated_count=1000,
        max_generated_count=4000,
        coordinates="standardized",
        distance_unit="standard deviations of the data",
        plots=("plot_marginals", "plot_pairs", "plot_displacements", "plot_ranks"),
        list_columns=_list_table_columns,
    ),
    "image": Modality(
        max_set_size=500,
        min_generated_count=500,
        max_generated_count=500,
        coordinates="raw",
        distance_unit="pixel units",
        plots=("plot_images", "plot_interpolation", "plot_nearest"),
        list_columns=lambda schema: [],
    ),
}
