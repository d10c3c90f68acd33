"""The key server by itself, with no BGP and no data plane."""

import asyncio
from functools import partial

from pydantic import BaseModel

from passgate.control import state
from passgate.control.config import KeyServerConfig
from passgate.control.jobs import stop_signal, until_one_ends
from passgate.control.metrics.collector import KeyServerCollector
from passgate.control.metrics.server import STATUS_SECONDS, serving
from passgate.control.piskes.service import KeyServer
from passgate.control.server import StatusServer
from passgate.control.status import Request, read_key_server
from passgate.errors import UserError


def run(config: KeyServerConfig) -> None:
    """Returns after SIGINT or SIGTERM."""
    with state.exclusive(config.state_directory, config.run_directory):
        server = KeyServer(config.asn, config.piskes, config.state_directory)
        status = partial(read_key_server, config.status_socket, STATUS_SECONDS)
        with serving(config.metrics, KeyServerCollector(config.asn, status)):
            asyncio.run(_serve(config, server))


async def _serve(config: KeyServerConfig, server: KeyServer) -> None:
    async def handle(request: Request) -> BaseModel:
        if request.command != "piskes":
            raise UserError("this is a key server alone; ask it with `passgate piskes status`")
        return server.status()

    stop = stop_signal()
    socket = await asyncio.start_unix_server(StatusServer(handle).answer, config.status_socket)
    try:
        await until_one_ends([server.serve(), stop.wait()])
    finally:
        socket.close()
        config.status_socket.unlink(missing_ok=True)
