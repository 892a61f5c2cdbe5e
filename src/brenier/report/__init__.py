"""A model assessed against data: one HTML page, and each of its plots as a function."""

from brenier.report.assessment import Assessment, CheckResult, judge
from brenier.report.column_plots import plot_marginals, plot_pairs
from brenier.report.comparison import Comparison, compare
from brenier.report.image_plots import plot_images, plot_interpolation, plot_nearest
from brenier.report.model_plots import plot_copying, plot_displacements, plot_ranks, plot_training
from brenier.report.page import write_report

__all__ = [
    "Assessment",
    "CheckResult",
    "Comparison",
    "compare",
    "judge",
    "plot_copying",
    "plot_displacements",
    "plot_images",
    "plot_interpolation",
    "plot_marginals",
    "plot_nearest",
    "plot_pairs",
    "plot_ranks",
    "plot_training",
    "write_report",
]
