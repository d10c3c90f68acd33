"""Reads routing tables and lists of ASes as people have them. It needs no data plane."""
