"""PISKES: keys, formats and reference models."""
