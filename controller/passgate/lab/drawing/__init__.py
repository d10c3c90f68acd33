"""Pictures of topologies. Lengths are in points, and y grows downwards."""
