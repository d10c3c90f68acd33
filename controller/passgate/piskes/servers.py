"""A host's connections to the key servers of its AS, with failover. Safe to share among threads."""

import socket
import ssl
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from cryptography.hazmat.primitives.serialization import Encoding
from pydantic import ValidationError

from passgate.errors import UserError
from passgate.piskes.certificates import CertificateError, Trust
from passgate.wire.piskes.hierarchy import Host
from passgate.wire.piskes.requests import ANSWER, MAX_ANSWER_BYTES, Answer, Endpoint, Refusal, Request, encode

MAX_IDLE_CONNECTIONS = 8
TIMEOUT_SECONDS = 3.0  # longer than a server's own fetch on demand

_Expected = TypeVar("_Expected", bound=Answer)
_Route = tuple[Endpoint, Host | None]  # a server, and the address that we connect from


class NoKeyError(UserError):
    """There is no key to be had. The caller may fall back to unauthenticated traffic."""


class UnreachableError(NoKeyError):
    """No key server of this AS answered, or none could reach the other AS's."""


class RefusedError(NoKeyError):
    """`reason` is one of those in docs/piskes-server.md, "Refusals"."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"{detail} ({reason})")
        self.reason, self.detail = reason, detail


class NotDeployedError(RefusedError):
    """The peer is in no AS that has PISKES."""


class KeyServers:
    def __init__(
        self, servers: Iterable[Endpoint | str], trust: Path, timeout: float = TIMEOUT_SECONDS
    ) -> None:
        """`trust` is the CA's certificate. A server's own must name the address that it is given by."""
        try:
            self._servers = [Endpoint.parse(str(server)) for server in servers]
        except ValueError as error:
            raise UserError(f"not a key server's address: {error}") from None
        if not self._servers:
            raise UserError("no key server is given")
        self._trust = Trust.load(trust)
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._context.minimum_version = ssl.TLSVersion.TLSv1_3
        anchors = b"".join(it.certificate.public_bytes(Encoding.DER) for it in self._trust.anchors)
        try:
            self._context.load_verify_locations(cadata=anchors)
        except ssl.SSLError:
            raise UserError(f"{trust}: TLS cannot use these certificates") from None
        self._timeout = timeout
        self._idle: list[tuple[_Route, ssl.SSLSocket]] = []
        self._lock = threading.Lock()

    def ask(
        self,
        request: Request,
        expected: type[_Expected],
        family: int | None = None,
        source: Host | None = None,
    ) -> _Expected:
        """Tries each server of the IP version `family` in turn. One that fails goes to the back."""
        family = source.version if source else family
        with self._lock:
            servers = [it for it in self._servers if family in (None, it.address.version)]
        if not servers:
            raise UnreachableError(
                f"a key for an IPv{family} address needs a key server with such an address"
            )
        failures = []
        for server in servers:
            try:
                answer = self._converse((server, source), encode(request))
            except ssl.SSLCertVerificationError as error:
                cause = f"its certificate is refused: {error.verify_message}"
            except (ssl.SSLEOFError, ConnectionResetError):
                cause = "it hung up, as it does on an address outside its AS"
            except OSError as error:
                cause = error.strerror or str(error)
            else:
                if isinstance(answer, expected):
                    return answer
                if isinstance(answer, Refusal) and answer.reason != "unavailable":
                    kind = NotDeployedError if answer.reason == "not_deployed" else RefusedError
                    raise kind(answer.reason, answer.detail)
                cause = answer.detail if isinstance(answer, Refusal) else "it answered another question"
            failures.append(f"{server}: {cause}")
            with self._lock:
                self._servers.sort(key=server.__eq__)
        raise UnreachableError(f"no key server can help: {'; '.join(failures)}")

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for _, connection in idle:
            connection.close()

    def _converse(self, route: _Route, line: bytes) -> Answer:
        with self._lock:
            kept = next((it for it in self._idle if it[0] == route), None)
            if kept:
                self._idle.remove(kept)
        if kept:
            try:
                return self._use(route, kept[1], line)
            except TimeoutError:
                raise
            except OSError:
                pass  # the server closes connections that are idle
        return self._use(route, self._connect(*route), line)

    def _connect(self, server: Endpoint, source: Host | None) -> ssl.SSLSocket:
        address = str(server.address)
        bound = (str(source), 0) if source else None
        with socket.create_connection((address, server.port), self._timeout, bound) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection = self._context.wrap_socket(plain, server_hostname=address)
        # TLS takes any trusted CA's word for any address. Each may speak only for its own resources.
        text = ssl.DER_cert_to_PEM_cert(connection.getpeercert(binary_form=True) or b"")
        try:
            if not self._trust.judge(text.encode(), "its certificate").resources.has(server.address):
                raise CertificateError("its certificate", "overclaiming", f"does not hold {address}")
        except CertificateError as error:
            connection.close()
            raise ConnectionError(str(error)) from None
        return connection

    def _use(self, route: _Route, connection: ssl.SSLSocket, line: bytes) -> Answer:
        try:
            connection.sendall(line)
            with connection.makefile("rb") as stream:
                reply = stream.readline(MAX_ANSWER_BYTES)
            try:
                answer = ANSWER.validate_json(reply)
            except ValidationError:
                raise ConnectionError("its answer is malformed" if reply else "it hung up") from None
        except BaseException:
            connection.close()
            raise
        with self._lock:
            self._idle.append((route, connection))
            if len(self._idle) > MAX_IDLE_CONNECTIONS:
                self._idle.pop(0)[1].close()
        return answer
