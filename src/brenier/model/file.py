"""Writes a model's parts to a file, and reads them: read, migrate, build, validate."""

import os
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np

from brenier.errors import BrenierError
from brenier.generators import Generator, wrap_module
from brenier.model import layouts
from brenier.model.migrations import migrate_tree
from brenier.model.validation import validate_parts
from brenier.nn import cast_module
from brenier.storage.container import (
    MODEL_FILE,
    Arrays,
    is_container,
    read_container,
    report_corruption,
    write_container,
)
from brenier.storage.layout import LAYOUTS, deserialize, extract_arrays, insert_arrays, serialize

USER_MODULE = "user_module"


def check_model_path(path: Path) -> None:
    """Raise if writing a model to `path` would replace a file that holds something else."""
    if os.path.isfile(path) and os.path.getsize(path) and not is_container(path, MODEL_FILE):
        raise BrenierError(
            f"The output {str(path)!r} exists and is not a brenier model; choose another name, or "
            "delete that file."
        )


def write_model_parts(path: Path, parts: dict[str, Any]) -> None:
    """Write the attributes of a `Model`, by name."""
    check_model_path(path)
    tree = {key: serialize(parts[name]) for key, name in layouts.MODEL_PARTS.items()}
    generator = parts["generator"]
    if type(generator) not in LAYOUTS:
        leaves = tuple(jax.tree.leaves(eqx.filter(generator, eqx.is_array)))
        fields = {"name": generator.name, "leaves": serialize(leaves)}
        tree["generator"] = {"kind": USER_MODULE, "fields": fields}
    arrays: Arrays = {}
    description = {"parts": extract_arrays(tree, arrays), "record": parts["record"]}
    write_container(path, description, arrays, MODEL_FILE)


def read_model_parts(path: Path, network: Any) -> dict[str, Any]:
    """Return the attributes of a `Model`, by name. A user's module is rebuilt on `network`."""
    description, arrays, version = read_container(path, MODEL_FILE)
    with report_corruption(path, MODEL_FILE):
        tree = migrate_tree(insert_arrays(description["parts"], arrays), version)
        stored_generator = tree.pop("generator")
        parts = {layouts.MODEL_PARTS[key]: deserialize(part) for key, part in tree.items()}
        if stored_generator["kind"] == USER_MODULE:
            data = parts["coordinates"].data
            module = _restore_module(network, **stored_generator["fields"])
            generator = wrap_module(module, data.dim, data.schema.conditions.context_size)
        else:
            generator = deserialize(stored_generator)
        parts |= {"generator": cast_module(generator, np.float32), "record": description["record"]}
        validate_parts(**parts)
    return parts


def _restore_module(template: Any, name: str, leaves: list[np.ndarray]) -> Generator:
    parameters, static = eqx.partition(template, eqx.is_array)
    expected, structure = jax.tree.flatten(parameters)
    if template is None or [x.shape for x in expected] != [x.shape for x in leaves]:
        raise BrenierError(
            f"This model was fitted with your own module, {name!r}. Load it with "
            "brenier.load(path, network=module), where module has the same class and sizes."
        )
    return eqx.combine(jax.tree.unflatten(structure, leaves), static)
