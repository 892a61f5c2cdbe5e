"""Reads files into tables, arrays and images, and writes results."""
