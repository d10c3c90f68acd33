"""The PISKES key server. docs/piskes-server.md describes it."""
