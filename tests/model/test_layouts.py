"""The stored layouts are part of the file format, so changing one needs a migration."""

import json
from pathlib import Path

from brenier.model import layouts  # noqa: F401
from brenier.storage.container import MODEL_FILE
from brenier.storage.layout import LAYOUTS


def test_every_recorded_kind_keeps_its_fields():
    recorded = json.loads((Path(__file__).parents[1] / "models" / "layouts.json").read_text())
    assert recorded["format"] == MODEL_FILE.version
    assert {kind: list(LAYOUTS[kind].attributes) for kind in recorded["kinds"]} == recorded["kinds"]
