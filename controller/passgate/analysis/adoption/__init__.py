"""Who gains from a defence against spoofing: section 8 of the Passport paper. See docs/adoptability.md."""
