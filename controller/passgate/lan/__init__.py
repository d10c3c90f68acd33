"""The LAN's programs: the link layer's CA and hosts, puzzles, beacons and time locks."""
