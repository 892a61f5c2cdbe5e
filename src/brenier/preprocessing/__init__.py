"""Converts users' inputs to network coordinates and back: column types, transforms, schemas."""
