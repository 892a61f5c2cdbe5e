"""Distances between two samples that need no training, in NumPy."""
