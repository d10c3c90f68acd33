"""Carries reservations and their secrets to the routers on their paths (docs/reservations.md)."""
