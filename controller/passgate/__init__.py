"""Passgate: a border router that authenticates where packets come from."""
