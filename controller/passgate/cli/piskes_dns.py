"""`passgate piskes`: the DNS client and stub resolver."""

import typer

app = typer.Typer()
