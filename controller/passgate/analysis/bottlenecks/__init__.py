"""Section 2 of "The Case for In-Network Replay Suppression", asked by a defender. See docs/bottlenecks.md."""
