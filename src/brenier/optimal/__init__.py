"""The Lipschitz generators closest in W1 to a finite set of points: the optimum of a WGAN."""

from importlib import import_module
from types import ModuleType

from brenier.optimal.result import OptimalGenerator
from brenier.optimal.solve import optimal_generator

__all__ = ["OptimalGenerator", "optimal_generator"]


def __getattr__(name: str) -> ModuleType:
    """Import `plot`, which needs Matplotlib, on first use."""
    if name == "plot":
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
