"""Format 1 (release 0.1.0) to format 2, which adds marginal transforms, conditions and images."""

from typing import Any


def migrate_format_1(parts: dict[str, Any]) -> dict[str, Any]:
    for side in ("source", "data"):
        parts["coordinates"]["fields"][side]["fields"] |= {"links": None, "slope": None}
    if parts["network"].get("kind") == "free":
        parts["network"]["fields"].setdefault("bounded", False)
    return parts | {"conditions": {"kind": "conditions", "fields": {"columns": []}}}
