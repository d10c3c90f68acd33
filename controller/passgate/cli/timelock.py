"""`passgate timelock`: RSA time-lock puzzles."""

import typer

app = typer.Typer(no_args_is_help=True, help="RSA time-lock puzzles, for offline submission.")
