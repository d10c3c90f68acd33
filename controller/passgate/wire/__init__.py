"""Scapy layers and the reference model. Nothing here calls the C++ core."""
