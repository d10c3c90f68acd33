"""DNS clients that authenticate their queries and the answers (docs/dns-clients.md)."""
