"""The fuzz targets, and what runs them (docs/fuzzing.md)."""
