"""The API for hosts. Import it from `passgate.piskes`."""
