"""Client puzzles: solving and checking them, a client that pays with them, and their beacons."""
