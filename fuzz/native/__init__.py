"""The seeds of the C++ targets."""
