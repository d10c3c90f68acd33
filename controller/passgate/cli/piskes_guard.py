"""`passgate piskes`: the DNS guard."""

import typer

app = typer.Typer()
