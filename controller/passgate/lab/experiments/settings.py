"""What all the experiments' measurements share."""

TCP_PORT = 8000
DATAGRAM_PORT = 7000
REFLECTOR_PORT = 5300
IP_AND_UDP_BYTES = 28

# Time for TCP to reach its pace, or for a queue to fill or to drain.
SETTLE_SECONDS = 0.5
# Every tool is stopped when its work is done. This much later it would stop by itself.
SPARE_SECONDS = 60
# In one flow. The tools keep a record of each.
MAX_PACKETS = 5_000_000
