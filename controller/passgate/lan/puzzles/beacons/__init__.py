"""The beacon service, which keeps puzzles from being solved in advance."""
