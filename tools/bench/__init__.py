"""Measures the figures of docs/performance.md. Each part is a module with a `measure`."""
