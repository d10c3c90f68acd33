"""`passgate lab`: a lab that stays up."""

import json
import os
import signal
import sys
from enum import StrEnum
from ipaddress import ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from passgate.lab.lab import Lab

lab = typer.Typer(
    no_args_is_help=True,
    help="Run a network of ASes in namespaces on this machine. Needs root.",
    epilog="Example: passgate lab up figure1 && passgate lab exec A -- ping -c 3 10.4.1.2",
)

LabName = Annotated[str | None, typer.Option("--name", help="Which lab, if several are up.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Peer = Annotated[str, typer.Argument(metavar="PEER", help="The node at the link's other end.")]


class LinkState(StrEnum):
    DOWN = "down"
    UP = "up"


class PrefixAction(StrEnum):
    WITHDRAW = "withdraw"
    ANNOUNCE = "announce"


@lab.command()
def up(
    topology: Annotated[
        str, typer.Argument(metavar="TOPOLOGY", help="A TOML file, or a shipped topology such as figure1.")
    ],
    name: Annotated[str | None, typer.Option(help="The lab's name; by default the topology's.")] = None,
    engine: Annotated[str | None, typer.Option(help="Use this engine, whatever the topology says.")] = None,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait for routes and keys.")] = 120,
    as_json: AsJson = False,
) -> None:
    """Start a lab, and return once it has its routes and keys.

    Example: passgate lab up figure1 --engine builtin
    """
    from passgate.lab.launch import lasting_lab
    from passgate.lab.switch import choose_engine
    from passgate.lab.topology import load_topology

    loaded = load_topology(topology)
    if engine:
        loaded = loaded.with_engine(choose_engine(engine))
    _show(lasting_lab(loaded, name, Path(topology).stem, timeout), as_json)


@lab.command()
def status(name: LabName = None, as_json: AsJson = False) -> None:
    """Show a lab's nodes, addresses, keys, modes, counters and reservations, and any harmful offloads.

    Example: passgate lab status --json
    """
    _show(_find(name), as_json)


@lab.command("exec")
def execute(
    node: Annotated[str, typer.Argument(metavar="NODE", help="A host, a router, or ROUTER.engine.")],
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    name: LabName = None,
) -> None:
    """Run a command in a node, and exit with its status.

    Example: passgate lab exec A -- ping -c 3 10.4.1.2
    """
    _become([*_find(name).entry(node), *command])


@lab.command()
def capture(
    node: Annotated[str, typer.Argument(metavar="NODE")],
    peer: Peer,
    expression: Annotated[
        list[str] | None, typer.Argument(metavar="[FILTER]", help="As for tcpdump.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write a pcap file, in place of a line a packet.")] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after so many packets.")] = None,
    name: LabName = None,
) -> None:
    """Capture what is on the wire between two nodes, until Ctrl-C.

    Example: passgate lab capture R2 R3 --count 10 --out stamped.pcap ip proto 253
    """
    from passgate.lab import machine

    machine.require_program("tcpdump")
    found = _find(name)
    port = found.layout.node(node).port(peer)
    options = ["-n", "--immediate-mode", "--relinquish-privileges=root", "-i", port.device]
    options += ["--packet-buffered", "-w", str(out)] if out else ["-l"]
    options += ["-c", str(count)] if count else []
    _become([*found.entry(port.wire_namespace), "tcpdump", *options, "--", *(expression or [])])


@lab.command()
def link(
    node: Annotated[str, typer.Argument(metavar="NODE")],
    peer: Peer,
    state: Annotated[LinkState, typer.Argument(metavar="down|up")],
    name: LabName = None,
) -> None:
    """Take the link between two nodes down, or bring it back.

    Example: passgate lab link R4 R5 down
    """
    _find(name).set_link(node, peer, up=state is LinkState.UP)


@lab.command()
def prefix(
    prefix: Annotated[
        str, typer.Argument(metavar="PREFIX", help="One of an AS's `prefixes` in the topology.")
    ],
    action: Annotated[PrefixAction, typer.Argument(metavar="withdraw|announce")],
    name: LabName = None,
) -> None:
    """Withdraw a prefix from BGP, or announce it again.

    Example: passgate lab prefix 198.51.100.0/24 withdraw
    """
    _find(name).set_prefix(prefix, announced=action is PrefixAction.ANNOUNCE)


@lab.command()
def down(name: LabName = None) -> None:
    """End a lab, with all that runs in it, and remove its run directory.

    Example: passgate lab down --name figure1
    """
    from passgate.lab import rundir
    from passgate.lab.launch import end_lab

    end_lab(rundir.find(name))


def _find(name: str | None) -> "Lab":
    from passgate.lab.lab import Lab

    return Lab.find(name)


def _become(command: list[str]) -> NoReturn:
    # Python ignores SIGPIPE, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.stdout.flush()
    os.execvp(command[0], command)


def _show(shown: "Lab", as_json: bool) -> None:
    from passgate.lab.overview import overview

    state = overview(shown)
    if as_json:
        print(json.dumps(state, indent=2))
        return
    print(f"Lab {state['name']} is {'ready' if state['ready'] else 'up, but not ready:'}")
    for gap in state["missing"]:
        print(f"  {gap}")
    nodes = state["nodes"]
    rows = [[name, *_cells(node)] for name, node in nodes.items()]
    _print_table(["Node", "AS", "Addresses", "Runs", "Keys", "Packets"], rows)
    header = ["Router", "Mode", "Spared", "In", "Made", "Forwarded", "Dropped", "On the way"]
    _print_table(header, [[name, *_balance_cells(node)] for name, node in nodes.items() if "balance" in node])
    header = ["Router", "Reservation", "kbit/s", "State", "Admitted", "Forged", "Replayed", "Excess"]
    _print_table(header, _reservation_rows(nodes))
    counted = [
        (name, part, node[part])
        for name, node in nodes.items()
        for part in ("guard", "stub", "middlebox")
        if part in node
    ]
    _print_table(
        ["Host", "Its", "Counters"], [[name, part, _listed(counts)] for name, part, counts in counted]
    )
    for problem in state["offloads"]:
        print(f"Warning: in {problem['node']}, {problem['detail']}")
        if problem["fix"]:
            print(f"  run: {problem['fix']}")
    print(f"Configs and logs: {state['directory']}")


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    from rich import box
    from rich.table import Column, Table

    from passgate.cli import consoles

    # A number that is cut short would be a wrong one.
    columns = (Column(title, overflow="fold") for title in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=len(header) > 6)
    for row in rows:
        table.add_row(*row)
    if rows:
        consoles.for_tables().print(table)


def _cells(node: dict[str, Any]) -> list[str]:
    packets = [f"{count} {verdict}" for verdict, count in node.get("verdicts", {}).items()]
    replays = [f"replays dropped: {sum(node['replay_drops'].values())}"] if "replay_drops" in node else []
    return [
        str(node["as"]),
        "\n".join(node["addresses"]),
        _runs(node),
        str(node.get("keys", "")),
        "\n".join([", ".join(packets), *replays]),
    ]


def _runs(node: dict[str, Any]) -> str:
    if node["role"] != "host":
        return str(node.get("engine", "legacy" if node["role"] == "router" else node["role"]))
    return "\n".join(["host", *node["services"], *([f"behind {node['behind']}"] if "behind" in node else [])])


def _listed(counts: dict[str, int]) -> str:
    return "\n".join(f"{count} {name}" for name, count in counts.items() if count) or "0"


def _balance_cells(node: dict[str, Any]) -> list[str]:
    balance, lapsed = node["balance"], node["effective_mode"] != node["mode"]
    return [
        node["mode"] + (" (lease lapsed)" if lapsed else ""),
        _listed(node["spared"]),
        *(str(balance[name]) for name in ("received", "made", "forwarded")),
        _listed(balance["dropped"]),
        str(balance["waiting"] + balance["unaccounted"]),
    ]


def _reservation_rows(nodes: dict[str, Any]) -> list[list[str]]:
    hosts = {ip_network(address): name for name, node in nodes.items() for address in node["addresses"]}

    def describe(held: dict[str, Any]) -> str:
        ends = [ip_network(held[end]) for end in ("source", "destination")]
        names = " to ".join(hosts.get(end, str(end)) for end in ends)
        return f"{names}, IPv{ends[0].version}" + (", open" if held["open"] else "")

    return [
        [
            *(router, describe(held), f"{held['rate'] / 1000:.9g}", held["state"]),
            *(str(held["counters"][name]) for name in ("admitted", "forged", "replayed", "over_rate")),
        ]
        for router, node in nodes.items()
        for held in node.get("reservations", [])
    ]
