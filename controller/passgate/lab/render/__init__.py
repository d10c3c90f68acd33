"""Writes a router's configs, one module for each program that reads one."""
