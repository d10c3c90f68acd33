"""Joins the client's or the server's side to the engine's two devices, beside the engine."""

import ctypes
import json
import socket
import struct
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from passgate.errors import UserError
from passgate.files import write_atomically
from passgate.inputs import exists
from passgate.lan.cll import folder as files
from passgate.lan.cll import remote
from passgate.lan.cll.describe import moment
from passgate.lan.cll.dhcp.client import Client
from passgate.lan.cll.dhcp.ledger import Ledger
from passgate.lan.cll.dhcp.rules import Reason, RefusedError
from passgate.lan.cll.dhcp.server import Server
from passgate.lan.cll.settings import Settings
from passgate.wire.lan.certificate import Certificate
from passgate.wire.lan.dhcp import CLIENT_PORT, FRAME_TYPE, SERVER_PORT

Readers = dict[socket.socket, Callable[[], None]]
"""What to call when a socket can be read."""

_ALL_TYPES, _SOL_PACKET, _IGNORE_OUTGOING, _ATTACH_FILTER, _RCVBUFFORCE = 3, 263, 23, 26, 33
_MAX_FRAME, _BUFFER_BYTES = 1 << 14, 1 << 20
_CALLER_SECONDS = 1

# Classic BPF, so that no other frame wakes us: an operation, how far to jump if true and if false, a value.
_Filter = list[tuple[int, int, int, int]]
_WORD, _HALF, _BYTE, _EQUALS, _RETURN = 0x20, 0x28, 0x30, 0x15, 0x06
_TAKE_OR_LEAVE: _Filter = [(_RETURN, 0, 0, _MAX_FRAME), (_RETURN, 0, 0, 0)]
_SECURED: _Filter = [(_WORD, 0, 0, 12), (_EQUALS, 0, 1, int.from_bytes(FRAME_TYPE)), *_TAKE_OR_LEAVE]
_PLAIN: _Filter = [
    *((_HALF, 0, 0, 12), (_EQUALS, 0, 6, 0x0800)),
    *((_BYTE, 0, 0, 23), (_EQUALS, 0, 4, socket.IPPROTO_UDP)),
    *((_HALF, 0, 0, 36), (_EQUALS, 1, 0, SERVER_PORT), (_EQUALS, 0, 1, CLIENT_PORT)),
    *_TAKE_OR_LEAVE,
]


class Agent:
    def __init__(
        self, folder: Path, own: Certificate, settings: Settings, say: Callable[[str], None]
    ) -> None:
        """Reads its files, and so refuses bad ones before the host's network is touched."""
        self._folder, self._settings, self._say = folder, settings, say
        self._sent: Counter[str] = Counter()
        self._received: Counter[str] = Counter()
        self._last_warning = ""
        authority = files.read_line(folder / files.AUTHORITY, "authority")
        self._side: Client | Server
        if own.pool:
            master = files.read_secret(folder / files.DHCP_KEY, "dhcp-master")
            key, ledger = files.read_key(folder / files.KEY), Ledger(folder / files.LEDGER)
            self._side = Server(own, key, master, authority, ledger, settings.skew, settings.dhcp_rate)
        else:
            secret = files.read_secret(folder / files.DHCP_KEY, "dhcp-client")
            self._side = Client(own, secret, authority, self._adopt)

    @contextmanager
    def listening(self) -> Iterator[Readers]:
        """For the time that the engine runs."""
        self._resume_lease()
        path = self._folder / files.DHCP_SOCKET
        with ExitStack() as stack:
            wire = stack.enter_context(_tap(self._settings.wire, _SECURED))
            inside = stack.enter_context(_tap(self._settings.stack_side, _PLAIN))
            callers = stack.enter_context(socket.socket(socket.AF_UNIX))
            path.unlink(missing_ok=True)
            stack.callback(path.unlink, missing_ok=True)
            with files.socket_path(path) as short:
                callers.bind(short)
            callers.listen()
            callers.setblocking(False)
            yield {
                wire: partial(self._carry, wire, self._side.from_wire, inside, self._received),
                inside: partial(self._carry, inside, self._side.from_stack, wire, self._sent),
                callers: partial(self._answer, callers),
            }

    def _carry(
        self,
        origin: socket.socket,
        judge: Callable[[bytes, int], bytes],
        to: socket.socket,
        counts: Counter[str],
    ) -> None:
        try:
            frame = origin.recv(_MAX_FRAME)
        except OSError:
            return  # the link has gone down, and the socket works again when it comes up
        try:
            to.send(judge(frame, time.time_ns()))
            counts[Reason.OK] += 1
        except RefusedError as refusal:
            counts[refusal.reason] += 1
        except (UserError, OSError) as error:
            counts[Reason.FAILED] += 1
            if str(error) != self._last_warning:
                self._last_warning = str(error)
                self._say(f"warning: a DHCP message is lost: {error}")

    def _adopt(self, credential: list[Certificate]) -> None:
        encoded = b"".join(it.encode() for it in credential)
        remote.install(self._folder, encoded)
        write_atomically(self._folder / files.LEASE, files.line("certificate", encoded))

    def _resume_lease(self) -> None:
        """A stack that kept its address through our restart would not ask again until it renews."""
        if isinstance(self._side, Client) and exists(path := self._folder / files.LEASE):
            credential = files.read_credential(path)
            if self._side.may_use(credential, time.time_ns()):
                self._adopt(credential)

    def _answer(self, callers: socket.socket) -> None:
        """A caller sends a renewed certificate or nothing, and gets the status."""
        with suppress(OSError, ValueError), callers.accept()[0] as caller:
            caller.settimeout(_CALLER_SECONDS)
            if renewed := caller.recv(_MAX_FRAME):
                self._side.certificate = Certificate.decode(renewed)
            caller.sendall(json.dumps(self._status()).encode())

    def _status(self) -> dict[str, Any]:
        grants = self._side.ledger if isinstance(self._side, Server) else ()
        return {
            "role": "server" if self._side.certificate.pool else "client",
            "sent": self._sent,
            "received": self._received,
            "leases": [
                {"mac": it.mac, "address": str(it.address), "valid_until": moment(it.until)}
                for it in grants
                if it.until > time.time()
            ],
        }


@contextmanager
def _tap(device: str, program: _Filter) -> Iterator[socket.socket]:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as tap:
        tap.setsockopt(
            socket.SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", len(program), ctypes.addressof(code))
        )
        tap.setsockopt(_SOL_PACKET, _IGNORE_OUTGOING, 1)
        with suppress(PermissionError):
            tap.setsockopt(socket.SOL_SOCKET, _RCVBUFFORCE, _BUFFER_BYTES)
        # Only a socket for all types sees a frame before the rule that closes the device to Linux.
        tap.bind((device, _ALL_TYPES))
        tap.setblocking(False)
        yield tap
