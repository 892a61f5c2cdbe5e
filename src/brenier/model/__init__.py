"""The fitted model, its regions and its file."""

from brenier.model.model import Model, load

__all__ = ["Model", "load"]
