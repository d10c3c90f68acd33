"""What happens to packets that fail."""

import typer

app = typer.Typer(no_args_is_help=True, help="What happens to packets that fail.")
