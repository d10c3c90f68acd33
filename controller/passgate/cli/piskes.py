"""`passgate piskes`: assembles its commands."""

import typer

from passgate.cli import piskes_dns, piskes_guard, piskes_keys

app = typer.Typer(no_args_is_help=True, help="Keys for hosts, and first-packet authentication.")
for part in (piskes_keys, piskes_guard, piskes_dns):
    app.add_typer(part.app)
