"""The cryptographic link layer's certificate authority, and what runs it on a host."""
