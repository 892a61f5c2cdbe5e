"""Converts the parts of an earlier model file, step by step, to the current format.

A migration works on plain trees of dictionaries, lists and arrays, and imports no model class.
"""

from typing import Any

from brenier.model.migrations.format_1 import migrate_format_1
from brenier.model.migrations.format_2 import migrate_format_2

MIGRATIONS = {1: migrate_format_1, 2: migrate_format_2}
"""The function that converts each format to the next."""


def migrate_tree(parts: dict[str, Any], version: int) -> dict[str, Any]:
    while version in MIGRATIONS:
        parts, version = MIGRATIONS[version](parts), version + 1
    return parts
