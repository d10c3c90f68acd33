"""Compiles the P4 pipeline, runs it on bmv2, and programs it over P4Runtime. See docs/p4.md."""
