"""An AnnData matrix and its `obs` annotations as one table."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from brenier.errors import BrenierError
from brenier.io.arrays import convert_to_array
from brenier.io.frame_table import FrameTable
from brenier.io.limits import check_element_count
from brenier.io.values import ValueKind


def convert_anndata(data: Any, input_name: str) -> FrameTable:
    """Return the table of `data.X`, indexed by `data.obs_names`."""
    if data.X is None:
        raise BrenierError(
            f"There is no X in {input_name}; pass one of its layers or obsm matrices."
        )
    check_element_count(data.X.shape, input_name)
    matrix = data.X.to_memory() if hasattr(data.X, "to_memory") else data.X
    names = list(map(str, data.var_names))
    frame = pd.DataFrame(convert_to_array(matrix, input_name), data.obs.index, names, copy=False)
    return join_annotations(frame, get_annotations(data.obs, names), input_name, False)


def get_annotations(obs: pd.DataFrame, reserved_names: Collection[str]) -> pd.DataFrame:
    """Return `obs` with its index as a last column. A reserved name becomes `obs/NAME`."""
    obs = obs.rename(columns=lambda name: f"obs/{name}" if name in reserved_names else str(name))
    return obs if "obs_names" in obs else obs.assign(obs_names=obs.index)


def join_annotations(
    matrix: pd.DataFrame, annotations: pd.DataFrame, input_name: str, is_from_file: bool
) -> FrameTable:
    """Return the columns of `matrix`, followed by `annotations`, which has the same index."""
    frame = pd.concat([matrix, annotations], axis=1)
    kinds = {j: ValueKind.NUMBER for j, dtype in enumerate(matrix.dtypes) if dtype.kind in "biuf"}
    kinds |= dict.fromkeys(range(matrix.shape[1], frame.shape[1]), ValueKind.ANNOTATION)
    return FrameTable(frame, tuple(frame.columns), True, input_name, kinds, is_from_file)
