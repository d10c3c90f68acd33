"""The LAN's formats and reference models."""
