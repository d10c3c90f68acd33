"""`passgate cll`: the link layer's CA and hosts."""

import typer

from passgate.cli import counterflood

app = typer.Typer(no_args_is_help=True, help="The cryptographic link layer.")
app.add_typer(counterflood.app)
