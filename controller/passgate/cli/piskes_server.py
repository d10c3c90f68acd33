"""`passgate piskes`: the key server, its status, and the supply of engines from it."""

from pathlib import Path
from typing import Annotated

import typer

from passgate.cli.piskes_options import AsJson, Servers, Source, Trust, parse_address, parsed, start_log

app = typer.Typer()

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="The key server's settings.")]


@app.command()
def server(config: ConfigFile) -> None:
    """Run a key server by itself, with no BGP and no data plane, until stopped.

    Example: passgate piskes server configs/key-server.toml
    """
    from passgate.control.config import load_key_server_config
    from passgate.control.piskes import standalone

    settings = load_key_server_config(config)
    start_log()
    standalone.run(settings)


@app.command()
def status(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.toml", help="A controller's or a key server's.")],
    as_json: AsJson = False,
) -> None:
    """Show a running key server's certificates, keys, problems and counters.

    Example: passgate piskes status configs/key-server.toml
    """
    from passgate.cli.piskes_report import report
    from passgate.control.config import status_socket_of
    from passgate.control.status import read_key_server

    found = read_key_server(status_socket_of(config))
    print(found.model_dump_json(indent=2) if as_json else "\n".join(report(found)))


@app.command()
def supply(
    socket: Annotated[Path, typer.Argument(metavar="SOCKET", help="The engine's control socket.")],
    protocols: Annotated[
        list[str],
        typer.Option("--protocol", metavar="NAME", help="dns, hosts, icmp or generic. Repeat for more."),
    ],
    key_servers: Servers,
    trust: Trust,
    element: Annotated[str, typer.Option(metavar="NAME", help="The PiskesState.")] = "piskes",
    source: Source = None,
    token_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", envvar="PASSGATE_TOKEN_FILE", help="A copy of this delegate's token_file."
        ),
    ] = None,
) -> None:
    """Keep a guard or a middlebox supplied with delegated secrets, keys and origins, until stopped.

    Example: passgate piskes supply guard.sock --protocol dns --key-server 192.0.2.1 --trust ca.pem
    --token-file dns.token
    """
    import signal
    import threading
    from contextlib import closing, suppress
    from functools import partial

    from passgate.piskes.delegation import Supply, read_token
    from passgate.piskes.feeder import Feeder
    from passgate.piskes.servers import KeyServers, UnreachableError
    from passgate.wire.piskes.hierarchy import parse_root_protocol

    numbers = [parsed("--protocol", parse_root_protocol, it) for it in protocols]
    token = read_token(token_file) if token_file else None
    with closing(KeyServers(key_servers, trust)) as servers:
        keys = Supply(partial(servers.ask, source=parse_address("--source", source)), numbers, token)
        with suppress(UnreachableError):  # a server may still be starting, but a refusal will not mend itself
            keys.refresh()
        start_log()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            Feeder(keys, socket, element).run(threading.Event())
