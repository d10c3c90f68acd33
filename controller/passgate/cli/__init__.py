"""The `passgate` command."""
