"""Reads a route file of any format."""

from pathlib import Path

from passgate.errors import UserError
from passgate.inputs import open_input
from passgate.routefiles.mrt import is_mrt, read_mrt
from passgate.routefiles.table import Table
from passgate.routefiles.text import read_text


def load_routes(path: Path) -> Table:
    """The table has at least one prefix. Its `warnings` are the caller's to show."""
    with open_input(path) as source:
        table = Table(source.name)
        table.format, read = ("mrt", read_mrt) if is_mrt(source) else ("text", read_text)
        read(source, table)
        table.truncated |= source.truncated
    if not len(table):
        raise UserError(f"{table.name} {_why_empty(table)}")
    return table


def _why_empty(table: Table) -> str:
    if table.skipped["update"]:
        return "holds BGP updates, not a table: use a RIB dump, such as rib.* or bview.*"
    if table.skipped["ambiguous"]:
        return "has several columns that could be the origin: add a header row that names 'prefix' and 'asn'"
    if table.skipped:
        return f"is no MRT table or list of prefixes and ASes: skipped all, first {table.first_skipped}"
    return "is cut off before its first route" if table.truncated else "holds no routes"
