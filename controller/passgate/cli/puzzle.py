"""`passgate puzzle`: client puzzles and their beacons."""

import typer

app = typer.Typer(no_args_is_help=True, help="Client puzzles and their beacons.")
