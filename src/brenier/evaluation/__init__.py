"""Distances and scores between samples, each with its noise floor and a Gaussian baseline."""

from importlib import import_module
from types import ModuleType

from brenier.evaluation.distance import Distance, wasserstein
from brenier.evaluation.panel import nearest_panel
from brenier.evaluation.result import Evaluation, Score
from brenier.evaluation.scores import evaluate

__all__ = ["Distance", "Evaluation", "Score", "evaluate", "nearest_panel", "wasserstein"]


def __getattr__(name: str) -> ModuleType:
    """Import the public modules that need JAX on first use."""
    if name in ("critic", "error_terms"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
