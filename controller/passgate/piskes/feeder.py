"""Keeps an engine's PiskesState supplied, over its control socket."""

import logging
import re
import socket
import struct
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from passgate.dataplane.bypass import require_no_bypass
from passgate.dataplane.click import chunks
from passgate.dataplane.controlsocket import ControlSocket, HandlerError
from passgate.dataplane.tables import Route, preamble, route_lines
from passgate.errors import UserError
from passgate.piskes.delegation import REFRESH_SECONDS, News, Supply
from passgate.piskes.servers import NoKeyError
from passgate.wire.piskes.epochs import PAST_SECONDS
from passgate.wire.piskes.hierarchy import root_protocol

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1  # how long a packet's wish for a key waits
EAGER_SECONDS = 1.0  # after such a wish, the server is asked at every tick
WIRE_ELEMENTS = ("from_wire", "from_wire/device")  # names of a FromDevice that faces the network


class Feeder:
    def __init__(
        self, supply: Supply, socket: Path, element: str, clock: Callable[[], float] = time.time
    ) -> None:
        self.supplied = False  # the engine has all that we have
        self._supply, self._socket, self._element, self._clock = supply, socket, element, clock
        self._problems: dict[str, str] = {}
        self._control: ControlSocket | None = None
        self._takes_routes = False
        self._commits = 0
        self._due = self._eager_until = 0.0

    @property
    def error(self) -> str | None:
        return "; ".join(self._problems.copy().values()) or None

    def run(self, stop: threading.Event) -> None:
        """The engine keeps what it has when this ends. Either side may be away for any time."""
        try:
            while not stop.is_set():
                self.step()
                stop.wait(TICK_SECONDS)
        finally:
            self.close()

    def step(self) -> None:
        try:
            self._refresh(self._wanted())
            if self._supply.complete:
                self._deliver()
        except (ConnectionError, HandlerError) as error:
            self.close()
            self._report("engine", str(error))
        finally:
            if not self.supplied:
                self._supply.take_news()  # the engine will get everything

    def close(self) -> None:
        self.supplied = False
        if self._control:
            self._control.close()
            self._control = None

    def _wanted(self) -> dict[int, list[int]]:
        """Reading it also shows whether the engine is still there."""
        wanted = defaultdict(list)
        for line in self._control.read(f"{self._element}.wanted").splitlines() if self._control else ():
            protocol, asn = map(int, line.split())
            if 0 < asn < 2**32:
                wanted[root_protocol(protocol)].append(asn)
        return wanted

    def _refresh(self, wanted: dict[int, list[int]]) -> None:
        now = time.monotonic()
        if wanted:
            self._eager_until = now + EAGER_SECONDS
        if now < self._due and now >= self._eager_until:
            return
        # A fetched key may be there for only half an epoch before it is needed.
        self._due = now + min(REFRESH_SECONDS, self._supply.shortest_epoch / 8)
        try:
            self._supply.refresh(wanted)
            self._report("server", "")
        except NoKeyError as error:
            self._report("server", str(error))

    def _deliver(self) -> None:
        control = self._control = self._control or self._connect()
        # A config that is swapped under a running engine starts empty, and breaks no connection.
        if int(control.read(f"{self._element}.commits")) < self._commits:
            self.supplied = False
        if news := self._supply.take_news(everything=not self.supplied):
            self._write(control, "keys", self._key_lines(news))
            if news.origins and self._takes_routes:
                own, claims = self._supply.asn, news.origins.claims.items()
                routes = (Route(prefix, () if asn == own else (asn,)) for prefix, asn in claims)
                self._write(control, "routes", route_lines(routes, replace=True))
            control.write(f"{self._element}.commit")
            self._commits = int(control.read(f"{self._element}.commits"))
        if not self.supplied:
            log.info("%s at %s has the keys of AS %d", self._element, self._socket, self._supply.asn)
        self.supplied = True
        self._report("engine", "")

    def _connect(self) -> ControlSocket:
        control = ControlSocket(self._socket)
        try:
            if (asn := control.read(f"{self._element}.as").strip()) != str(self._supply.asn):
                raise HandlerError(f"{self._element} is set up for AS {asn}, not for AS {self._supply.asn}")
            control.write(f"{self._element}.abort")  # an earlier feeder may have died with changes staged
            try:
                self._write(control, "routes", preamble(replace=False))
                self._takes_routes = True
            except HandlerError:  # it shares a border router's, which BGP fills
                self._takes_routes = False
            self._warn_of_bypass(control)
        except BaseException:
            control.close()
            raise
        return control

    def _warn_of_bypass(self, control: ControlSocket) -> None:
        """No reason to withhold keys: a box that protects only other machines has no such way round it."""
        for element in WIRE_ELEMENTS:
            try:
                wire = re.match(r'(?:DEVNAME\s+)?"?([^",\s]+)', control.read(f"{element}.config"))
                if wire and _shares_our_network(control):
                    require_no_bypass(wire[1])
            except HandlerError:
                continue
            except UserError as error:
                log.warning("this machine's own services are not protected: %s", error)

    def _write(self, control: ControlSocket, handler: str, lines: Iterable[str]) -> None:
        for chunk in chunks(lines):
            control.write(f"{self._element}.{handler}", chunk)

    def _key_lines(self, news: News) -> Iterator[str]:
        """They hold secrets: never log them."""
        yield from preamble(news.afresh)
        for protocol, epoch, value in news.secrets:
            yield f"secret {protocol} {epoch.begin} {epoch.end} {value.raw.hex()}\n"
        for protocol, (issuer, subject, epoch, key) in news.keys:
            yield f"key {issuer} {subject} {protocol} {epoch.begin} {epoch.end} {key.raw.hex()}\n"
        if news.secrets:  # once an epoch, as it makes the engine search all its keys
            yield f"expire {int(self._clock()) - PAST_SECONDS}\n"

    def _report(self, side: str, problem: str) -> None:
        if not problem:
            self._problems.pop(side, None)
        elif self._problems.get(side) != problem:
            log.warning("cannot supply %s: %s", self._element, problem)
            self._problems[side] = problem


def _shares_our_network(control: ControlSocket) -> bool:
    """In another network namespace, a device's name means another device."""
    with socket.fromfd(control.fileno(), socket.AF_UNIX, socket.SOCK_STREAM) as link:
        (pid,) = struct.unpack_from("i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    try:
        return Path(f"/proc/{pid}/ns/net").samefile("/proc/thread-self/ns/net")
    except OSError:  # it is another user's
        return False
