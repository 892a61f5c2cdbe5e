"""Builders of small input files, and accessors for what was read from them."""

from pathlib import Path

import numpy as np

from brenier.io.reading import open_chunks, open_rows
from brenier.io.values import ValueKind

CLEAN_TEXT = "x,y\n1.5,-2.25\n3,4.5\n0.125,6.75\n"
CLEAN_VALUES = [[1.5, -2.25], [3, 4.5], [0.125, 6.75]]


def write_text(content, name="a.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def open_table(data):
    return open_rows(data, "data")[0]


def get_kinds(table):
    return {name: table.get_value_kind(index) for index, name in enumerate(table.names)}


def read_numeric_columns(data):
    """Return the names and the rows of the columns of kind NUMBER."""
    table = open_table(data)
    indices = [j for j in range(len(table.names)) if table.get_value_kind(j) == ValueKind.NUMBER]
    return [table.names[index] for index in indices], table.read_numbers(indices).tolist()


def read_first_column(path, is_chunked):
    tables = [chunk.table for chunk in open_chunks(path)] if is_chunked else [open_table(path)]
    return np.concatenate([table.read_numbers([0])[:, 0] for table in tables]).tolist()


def read_string_columns(data):
    table = open_table(data)
    return {name: table.read_strings(index).tolist() for index, name in enumerate(table.names)}
