"""`passgate piskes`: keys, certificates and the key server."""

import typer

app = typer.Typer()
