"""PISKES between hosts, as docs/piskes-hosts-format.md has it: the formats, and the model of the elements."""
