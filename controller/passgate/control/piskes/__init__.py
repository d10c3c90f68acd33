"""The PISKES key server. docs/piskes.md describes it."""
