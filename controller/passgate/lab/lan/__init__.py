"""A lab that is one Ethernet LAN, for the cryptographic link layer."""
