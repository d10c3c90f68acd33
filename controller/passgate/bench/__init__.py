"""Benchmarks. Each module is a suite, with a `measure(quick)` that returns its Findings."""
