"""Atomic output files, the container of models and checkpoints, and stored layouts."""
