"""Benchmarks that run brenier beside its peers. Start with `python -m benchmarks --help`."""
