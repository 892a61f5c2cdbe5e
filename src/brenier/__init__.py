"""Optimal transport maps learnt from samples. Start with `brenier.fit`."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from brenier.errors import BrenierError

if TYPE_CHECKING:
    from brenier.evaluation import evaluate, wasserstein
    from brenier.fitting import fit
    from brenier.io.images import load_images
    from brenier.model import Model, load
    from brenier.optimal import optimal_generator

__all__ = [
    "BrenierError",
    "Model",
    "evaluate",
    "fit",
    "load",
    "load_images",
    "optimal_generator",
    "wasserstein",
]
__version__ = "0.3.0.dev0"

# These names and all subpackages are imported on first use, so that `--help` does not load JAX.
_DEFINING_MODULES = {
    "Model": "model",
    "evaluate": "evaluation",
    "fit": "fitting",
    "load": "model",
    "load_images": "io.images",
    "optimal_generator": "optimal",
    "wasserstein": "evaluation",
}


def __getattr__(name: str) -> Any:
    if name in _DEFINING_MODULES:
        return getattr(import_module(f"brenier.{_DEFINING_MODULES[name]}"), name)
    if name.isidentifier() and not name.startswith("_") and find_spec(f"brenier.{name}"):
        return import_module(f"brenier.{name}")
    raise AttributeError(f"module 'brenier' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
