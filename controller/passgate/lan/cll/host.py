"""Runs CLL on one wire of this host, until it is told to stop."""

import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

from passgate import keyfolders
from passgate.dataplane.engines import Engine
from passgate.dataplane.stop_signals import STOP_SIGNALS, readable
from passgate.errors import UserError
from passgate.files import make_private_directory, write_atomically
from passgate.inputs import exists
from passgate.lan.cll import folder as files
from passgate.lan.cll import remote
from passgate.lan.cll.describe import moment
from passgate.lan.cll.dhcp.agent import Agent, Readers
from passgate.lan.cll.graph import host_config
from passgate.lan.cll.needs import require
from passgate.lan.cll.plumbing import Link, Plumbing, Undo
from passgate.lan.cll.settings import MIN_MTU, OVERHEAD, Settings
from passgate.wire.lan.certificate import Certificate, is_vouched_for

_POLL_SECONDS = 0.01
_PATIENCE_SECONDS = 60
_LAST_BYTES = 1 << 14
_BUSY = "a host is running from this folder"

Say = Callable[[str], None]


def own_certificate(folder: Path) -> Certificate:
    """Refuses a folder with which no peer would talk."""
    keyfolders.settle(folder)
    path = folder / files.CERTIFICATE
    credential = files.read_credential(path)
    certificate = credential[0]
    if not is_vouched_for(credential, files.read_line(folder / files.AUTHORITY, "authority")):
        raise UserError(f"{path}: is not from the authority in {files.AUTHORITY}")
    if certificate.public_key != files.public_key(files.read_key(folder / files.KEY)):
        raise UserError(f"{path}: is not for the key in {files.KEY}")
    if certificate.valid_until <= time.time():
        raise UserError(f"{path}: expired at {moment(certificate.valid_until)}; issue it again")
    return certificate


def run_host(
    folder: Path,
    settings: Settings,
    engine: Engine,
    say: Say,
    config: Callable[[Settings, int], str] = host_config,
) -> None:
    """Undoes all on a stop signal. If the engine dies, the wire stays closed: a crash must be no way in."""
    certificate = own_certificate(folder)
    require("ip", "ethtool", "nft", "setpriv")
    make_private_directory(folder)  # whoever reaches the socket controls the engine
    owned = {str(it) for it in (certificate.address, certificate.ipv6) if it}
    with keyfolders.locked(folder, _BUSY), _Supervision(folder, engine) as supervision:
        uses_dhcp = certificate.pool or not certificate.address
        agent = Agent(folder, certificate, settings, say) if uses_dhcp else None
        wire = Link.find(settings.wire)
        closed = Undo.pending(folder) is not None
        plumbing = Plumbing.plan(folder, settings, lambda text: say(f"warning: {text}"))
        _check_wire(wire, certificate, settings, plumbing.addressing.plain_addresses)
        write_atomically(folder / files.CONFIG, config(settings, wire.mtu))
        try:
            plumbing.prepare(wire)
            if supervision.start():
                with agent.listening() if agent else nullcontext(Readers()) as readers:
                    plumbing.engage(owned)
                    closed = True
                    for address in sorted(set(plumbing.addressing.plain_addresses) - owned):
                        say(f"warning: {address} is not in the certificate, and is out of use meanwhile")
                    say(f"ready: {_summary(settings, certificate, wire)}, on the {engine.name} engine")
                    supervision.wait(say, readers)
            closed = False
        except UserError as error:
            if not closed:
                raise
            hint = f"{wire.name} stays closed until the next start, or `passgate cll stop`"
            raise UserError(f"{error}; {hint}") from None
        finally:
            if not closed:
                plumbing.undo()


def stop_host(folder: Path, say: Say) -> None:
    """Stops a running host, or undoes what a dead one has left."""
    if exists(folder):  # its socket names the process to signal, and its files the changes to make
        make_private_directory(folder)
    try:
        pid = remote.engine_pid(folder)
    except remote.NotRunningError:
        with keyfolders.locked(folder, _BUSY):
            if not (undo := Undo.pending(folder)):
                raise
            Plumbing(folder, undo, lambda text: say(f"warning: {text}")).undo()
        return
    if not pid:
        raise UserError(f"{folder}: its host runs in another PID namespace; stop it there")
    os.kill(pid, signal.SIGTERM)
    with keyfolders.locked(folder):
        pass  # the host holds the lock until all is undone


def _check_wire(wire: Link, certificate: Certificate, settings: Settings, addresses: list[str]) -> None:
    if wire.mtu < MIN_MTU:
        raise UserError(f"{wire.name} has an MTU of {wire.mtu}, and CLL needs {MIN_MTU}")
    if settings.inline:
        return
    if wire.mac != (mac := certificate.mac.hex(":")):
        raise UserError(f"the certificate is for {mac}, but {wire.name} is {wire.mac}")
    if (address := certificate.address) and str(address) not in addresses:
        fix = f"ip address add {address}/LENGTH dev {wire.name}"
        raise UserError(f"{wire.name} lacks the certificate's address; run: {fix}")


def _summary(settings: Settings, certificate: Certificate, wire: Link) -> str:
    stack = f"the host behind {settings.inline}" if settings.inline else settings.interface
    address = certificate.address or "waiting for DHCP"
    return f"{stack} is {address}, with an MTU of {wire.mtu - OVERHEAD}, through {wire.name}"


class _Supervision:
    """The engine's process. Stop signals go to it, so they never cut the plumbing short."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._folder, self._engine = folder.absolute(), engine
        self._config = self._folder / files.CONFIG
        self._process: subprocess.Popen[bytes] | None = None
        self._stopping = False

    def __enter__(self) -> "_Supervision":
        self._handlers = {number: signal.signal(number, self._stop) for number in STOP_SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            with self._process:
                self._process.kill()
            (self._folder / files.SOCKET).unlink(missing_ok=True)
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def start(self) -> bool:
        """Returns once the engine answers; or False, if told to stop before that."""
        (self._folder / files.SOCKET).unlink(missing_ok=True)
        self._process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *self._engine.command(self._config)],
            cwd=self._folder,
            env=os.environ | self._engine.environment(),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Click dies of a second signal without cleaning up
        )
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._stopping:
            if self._process.poll() is not None:
                self.wait(lambda _: None, {})
                return False
            with suppress(remote.NotRunningError), remote.engine(self._folder):
                return not self._stopping
            if time.monotonic() > deadline:
                raise UserError(f"the engine has not started after {_PATIENCE_SECONDS} s")
            time.sleep(_POLL_SECONDS)
        return False

    def wait(self, say: Say, readers: Readers) -> None:
        """Serves the readers, and passes on what the engine says, until it ends."""
        assert self._process and self._process.stderr
        errors, last_words = self._process.stderr.fileno(), b""
        calls = {reader.fileno(): call for reader, call in readers.items()}
        while True:
            ready = readable([errors, *calls])
            for descriptor in calls.keys() & ready:
                calls[descriptor]()
            if errors in ready:
                if not (words := os.read(errors, _LAST_BYTES)):
                    break
                last_words = (last_words + words)[-_LAST_BYTES:]
                say(words.decode(errors="replace").rstrip())
        status = self._process.wait()
        if not self._stopping:
            self._engine.raise_for_failure(self._config, status, last_words.decode(errors="replace"))

    def _stop(self, *_: object) -> None:
        if self._process:
            self._process.send_signal(signal.SIGKILL if self._stopping else signal.SIGTERM)
        self._stopping = True
