"""`passgate piskes`: assembles its commands."""

import typer

from passgate.cli import piskes_ca, piskes_dns, piskes_guard, piskes_keys, piskes_server

app = typer.Typer(
    no_args_is_help=True,
    help="Keys for hosts, and first-packet authentication.",
    epilog="Example: passgate piskes ca create ca",
)
app.add_typer(piskes_ca.app, name="ca")
for part in (piskes_keys, piskes_server, piskes_guard, piskes_dns):
    app.add_typer(part.app)
