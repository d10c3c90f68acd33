"""Targets for the parsers in Python. Each NAME_fuzz.py has a `PARSERS`."""
