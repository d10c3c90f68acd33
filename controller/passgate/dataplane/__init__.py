"""Finding, starting and programming the engines."""
