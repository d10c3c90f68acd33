"""RSA time-lock puzzles, and offline submission with them. docs/timelock.md is the manual."""
