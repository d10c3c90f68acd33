"""The border routers of one AS share private values: one generates them, and the others follow."""
