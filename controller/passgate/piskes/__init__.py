"""PISKES on hosts: fetching keys, and using them for DNS and between hosts."""
