"""The stored form of a model's parts, which is declared apart from class and attribute names.

A part is stored as `{"kind": ..., "fields": {...}}`, a tuple as a list, and an array as
`{"array": key}`. In between, a tree holds the arrays themselves; migrations work on such trees.
"""

from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import jax
import numpy as np

from brenier.storage.container import Arrays


class Layout(NamedTuple):
    """The stored name of a class, and the attribute that each stored field holds."""

    kind: str
    cls: type
    attributes: dict[str, str]


LAYOUTS: dict[str | type, Layout] = {}
"""Each layout, by its kind and by its class."""


def register_layout[T: type](kind: str, /, *fields: str, **renamed_fields: str) -> Callable[[T], T]:
    """Return a class decorator that declares how instances are stored.

    `kind` and the field names are part of the file format. Each of `fields` holds the attribute
    of the same name. After renaming an attribute, declare `stored_name="attribute_name"`.
    """

    def register(cls: T) -> T:
        attributes = {name: name for name in fields} | renamed_fields
        LAYOUTS[kind] = LAYOUTS[cls] = Layout(kind, cls, attributes)
        return cls

    return register


def serialize(value: Any) -> Any:
    """Return the tree of a registered object, a tuple, an array or a JSON scalar."""
    if isinstance(value, tuple):
        return [serialize(item) for item in value]
    if (layout := LAYOUTS.get(type(value))) is not None:
        fields = {key: serialize(getattr(value, name)) for key, name in layout.attributes.items()}
        return {"kind": layout.kind, "fields": fields}
    if isinstance(value, np.generic):
        return value.item()
    return np.asarray(value) if isinstance(value, jax.Array) else value


def deserialize(tree: Any) -> Any:
    """Invert `serialize`. Raise `ValueError` if a field does not have its declared type."""
    if isinstance(tree, list):
        return tuple(map(deserialize, tree))
    if not isinstance(tree, dict):
        return tree
    layout = LAYOUTS[tree["kind"]]
    arguments = {name: deserialize(tree["fields"][key]) for key, name in layout.attributes.items()}
    for name, value in arguments.items():
        if not has_type(value, _get_type_hints(layout.cls)[name]):
            raise ValueError(f"the {name} of its {layout.kind} has the wrong type")
    return layout.cls(**arguments)


def extract_arrays(tree: Any, arrays: Arrays) -> Any:
    """Return `tree` in JSON terms, and add its arrays to `arrays`."""
    if isinstance(tree, np.ndarray):
        arrays[key := str(len(arrays))] = tree
        return {"array": key}
    if isinstance(tree, list):
        return [extract_arrays(item, arrays) for item in tree]
    if isinstance(tree, dict):
        return {key: extract_arrays(item, arrays) for key, item in tree.items()}
    return tree


def insert_arrays(description: Any, arrays: Arrays) -> Any:
    """Invert `extract_arrays`."""
    if isinstance(description, list):
        return [insert_arrays(item, arrays) for item in description]
    if not isinstance(description, dict):
        return description
    if description.keys() == {"array"}:
        return arrays[description["array"]]
    return {key: insert_arrays(item, arrays) for key, item in description.items()}


_get_type_hints = cache(get_type_hints)


def has_type(value: Any, hint: Any) -> bool:
    """Return whether a deserialized value matches a field's annotation."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return any(has_type(value, argument) for argument in arguments)
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        hints = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return len(value) == len(hints) and all(map(has_type, value, hints, strict=True))
    if hint in (jax.Array, np.ndarray):
        dtype_kinds = "f" if hint is jax.Array else "biuf"
        return isinstance(value, np.ndarray) and value.dtype.kind in dtype_kinds
    if hint in (bool, int, float):
        return type(value) is hint or (hint is float and type(value) is int)
    return hint is Any or not isinstance(hint, type) or isinstance(value, hint)
