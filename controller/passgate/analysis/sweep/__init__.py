"""Runs many independent tasks, here or on a Dask cluster, and resumes where an earlier run stopped."""

from passgate.analysis.sweep.checkpoint import Checkpoint
from passgate.analysis.sweep.job import Result
from passgate.analysis.sweep.runner import Sweeper

__all__ = ["Checkpoint", "Result", "Sweeper"]
