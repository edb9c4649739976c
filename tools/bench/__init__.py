"""Measures the figures of docs/performance.md and docs/pack.md. `make bench` runs it.

`PARTS` in __main__.py lists the benchmarks. Each is a function that adds its figures to a `Report`.
"""
