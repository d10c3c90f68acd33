"""Running the elements over a capture file."""
