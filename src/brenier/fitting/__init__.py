"""`fit`, and one function for each task that it solves."""

from brenier.fitting.api import fit, fit_for_study

__all__ = ["fit", "fit_for_study"]
