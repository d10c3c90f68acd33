"""`passgate piskes`: traffic between hosts."""

import typer

app = typer.Typer()
