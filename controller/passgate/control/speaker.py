"""Runs ExaBGP, which holds the iBGP session: events come out, and announcements go in."""

import asyncio
import base64
import binascii
import json
import logging
import os
import socket
import sys
from collections.abc import AsyncGenerator, Iterable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from passgate.control import exabgp_child
from passgate.control.bgp_password import read_password
from passgate.control.config import ControllerConfig
from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.wire.attribute import OPTIONAL_TRANSITIVE, KeyAttribute

log = logging.getLogger(__name__)

MAX_LOG_BYTES = 1 << 20  # the run directory is mostly in memory
LOG_SECONDS = 1.0  # between two looks at its size

_CHILD = Path(exabgp_child.__file__)
_UPDATES = exabgp_child.UPDATES.encode()
_FAMILIES = {"ipv4 unicast": 4, "ipv6 unicast": 6}
# Our routes lead nowhere: these are the dummy address of RFC 7600 and the discard prefix of RFC 6666.
_NEXT_HOP = {4: "192.0.0.8", 6: "100::2"}
# ExaBGP would leave root for another user, which cancels the signal that ends it when the controller
# dies. Started by anyone else, it ignores `user`.
_SETTINGS = """\
[exabgp.api]
ack = false
cli = false
respawn = false
[exabgp.cache]
attributes = false
[exabgp.daemon]
user = root
[exabgp.log]
level = WARNING
statistics = false
"""


@dataclass(frozen=True)
class SessionUp:
    ip_versions: frozenset[int]


@dataclass(frozen=True)
class SessionDown:
    reason: str


Event = SessionUp | SessionDown | bytes  # bytes are the body of an UPDATE


def parse_events(line: bytes) -> Iterable[Event]:
    """One line from ExaBGP: UPDATEs in bulk, or its JSON."""
    try:
        if line.startswith(_UPDATES):
            return exabgp_child.whole_updates(binascii.a2b_hex(line[len(_UPDATES) :].rstrip()))
        event = parse_event(line)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        # To go on would leave the tables without whatever the line said.
        raise UserError(f"ExaBGP sent a line that cannot be understood: {line[:60]!r}") from None
    return () if event is None else (event,)


def parse_event(line: bytes) -> Event | None:
    """One line of ExaBGP's JSON. None if it is of no interest."""
    message = json.loads(line)
    neighbor = message.get("neighbor", {})
    if message["type"] == "update":
        return bytes.fromhex(neighbor["message"]["body"].removeprefix("0x"))
    if message["type"] == "negotiated":
        agreed = neighbor["negotiated"]
        if not agreed["asn4"]:
            raise UserError("the BGP daemon has 4-byte AS numbers switched off for the controller's session")
        return SessionUp(frozenset(_FAMILIES[name] for name in agreed["families"]))
    if message["type"] == "state" and neighbor["state"] == "down":
        return SessionDown(neighbor["reason"])
    return None


def exabgp_config(config: ControllerConfig, password: bytes = b"") -> str:
    bgp = config.bgp
    signing = f'md5-password "{base64.b64encode(password).decode()}"; md5-base64 true;' if password else ""
    return f"""\
# Written by `passgate controller` each time it starts.
process {exabgp_child.PROCESS} {{
    run "{sys.executable}" -I -S "{_CHILD}" relay;
    encoder json;
}}
neighbor {bgp.address} {{
    router-id {bgp.router_id};
    local-address {bgp.local_address};
    local-as {bgp.member_asn or config.asn};
    peer-as {bgp.member_asn or config.asn};
    connect {bgp.port};
    {signing}
    adj-rib-in false;
    capability {{
        extended-message disable;
        graceful-restart 1;  # FRR sends End-of-RIB only to a peer that offers this
    }}
    family {{
        ipv4 unicast;
        ipv6 unicast;
    }}
    api {{
        processes [ {exabgp_child.PROCESS} ];
        neighbor-changes;
        negotiated;
    }}
}}
"""


def announcements(config: ControllerConfig, attribute: KeyAttribute | None) -> str:
    extra = ""
    if attribute:
        code, value = config.bgp.attribute_type, attribute.encode().hex()
        extra = f" attribute [ {code:#x} {OPTIONAL_TRANSITIVE:#x} 0x{value} ]"
    return "".join(
        f"announce route {prefix} next-hop {_NEXT_HOP[prefix.version]}{extra}\n" for prefix in config.prefixes
    )


class Speaker:
    def __init__(self, config: ControllerConfig) -> None:
        self._config = config
        self._commands: asyncio.WriteTransport | None = None
        self.log_file = config.run_directory / "exabgp.log"
        self._password = read_password(file) if (file := config.bgp.password_file) else b""
        if not self._password:
            log.warning("without bgp.password_file, a local user can pose as either end of the BGP session")

    def originate(self, attribute: KeyAttribute | None) -> None:
        """ExaBGP repeats the announcements to each later session, for as long as it runs."""
        if self._commands:
            self._commands.write(announcements(self._config, attribute).encode())

    async def run(self) -> AsyncGenerator[Event, None]:
        """Starts ExaBGP, and ends when it does. Closing the iterator stops it."""
        loop = asyncio.get_running_loop()
        async with AsyncExitStack() as stack:
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            self._config.exabgp_socket.unlink(missing_ok=True)
            listener.bind(str(self._config.exabgp_socket))
            stack.callback(self._config.exabgp_socket.unlink, missing_ok=True)
            listener.listen()
            listener.setblocking(False)

            process = await self._spawn()
            stack.push_async_callback(_stop, process)
            stack.callback(asyncio.create_task(self._keep_log_short()).cancel)
            accepted = asyncio.ensure_future(loop.sock_accept(listener))
            exited = asyncio.ensure_future(process.wait())
            stack.callback(accepted.cancel)
            stack.callback(exited.cancel)
            await asyncio.wait([accepted, exited], return_when=asyncio.FIRST_COMPLETED)
            if not accepted.done():
                raise UserError(f"ExaBGP did not start; see {self.log_file}")

            relay = stack.enter_context(accepted.result()[0])
            relay.setblocking(True)  # it sends as soon as it has connected
            _, (events_fd, commands_fd), _, _ = socket.recv_fds(relay, 1, 2)
            events = asyncio.StreamReader(limit=2**20)
            reading, _ = await loop.connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(events), os.fdopen(events_fd, "rb", 0)
            )
            stack.callback(reading.close)
            self._commands, _ = await loop.connect_write_pipe(
                asyncio.Protocol, os.fdopen(commands_fd, "wb", 0)
            )
            stack.callback(self._disconnect)

            while (line := await events.readline()).endswith(b"\n"):
                for event in parse_events(line):
                    yield event
                await asyncio.sleep(0)  # `readline` gives other tasks no turn while lines are waiting

    async def _keep_log_short(self) -> None:
        while True:
            with suppress(OSError):
                if self.log_file.stat().st_size > MAX_LOG_BYTES:
                    os.truncate(self.log_file, 0)  # ExaBGP appends, and so goes on at the start
            await asyncio.sleep(LOG_SECONDS)

    def _disconnect(self) -> None:
        if self._commands:
            self._commands.close()
            self._commands = None

    async def _spawn(self) -> asyncio.subprocess.Process:
        config_file = self._config.run_directory / "exabgp.conf"
        write_atomically(config_file, exabgp_config(self._config, self._password), private=True)
        settings_file = self._config.run_directory / "exabgp.env"
        write_atomically(settings_file, _SETTINGS)
        environment = {name: it for name, it in os.environ.items() if not name.lower().startswith("exabgp")}
        environment["EXABGP_ENVFILE"] = str(settings_file)
        environment["PASSGATE_RELAY_SOCKET"] = str(self._config.exabgp_socket)
        with self.log_file.open("ab") as log_file:
            return await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", _CHILD, "speak", str(os.getpid()), config_file),
                env=environment,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                process_group=0,  # Ctrl-C is for the controller, which then stops ExaBGP
            )


async def _stop(process: asyncio.subprocess.Process) -> None:
    # It keeps no state, and the BGP daemon sees the connection close.
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
