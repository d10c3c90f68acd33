"""`passgate cll plan`: the parameters of counter-flooding."""

import typer

app = typer.Typer()
