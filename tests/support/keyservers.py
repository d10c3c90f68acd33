"""Real key servers on loopback, in a thread of the test's process.

with KeyServers(tmp_path) as world:
    a = world.certify(64501, "127.0.0.0/16")  # 127.0.0.1, the default source address, is a host of A
    b = world.certify(64502, "127.2.0.0/16")
    world.start(a)
    world.start(b, delegate=[{"address": "127.2.0.53", "protocols": ["dns"]}])
    with a.client() as keys:
        keys.get(Wanted.to_host(ip_address("127.2.0.53"), DNS))
"""

import asyncio
import random
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from pathlib import Path

from passgate.control.piskes.config import PiskesConfig
from passgate.control.piskes.service import KeyServer
from passgate.piskes import authority
from passgate.piskes.client import KeyClient
from passgate.piskes.credentials import Credentials
from passgate.wire.piskes.requests import Endpoint
from support.ports import free_port
from support.waiting import wait_until as eventually


class Clock:
    """Stands still until it is moved."""

    def __init__(self):
        self.now = float(int(time.time()))

    def __call__(self):
        return self.now


def free_endpoint(address):
    return Endpoint(ip_address(address), free_port(address))


@dataclass
class CertifiedAs:
    asn: int
    prefixes: tuple[str, ...]
    servers: list[Endpoint]
    folder: Path
    clock: object

    @property
    def trust(self):
        return self.folder / "ca.pem"

    @property
    def credentials(self):
        return Credentials.load(self.folder, self.asn)

    def client(self, **options):
        return KeyClient(self.servers, self.trust, **{"timeout": 20, "clock": self.clock} | options)


class KeyServers:
    def __init__(self, directory, clock=time.time):
        self.directory, self.clock = Path(directory), clock
        self.ca = self.directory / "ca"
        self.repository = self.ca / authority.REPOSITORY
        authority.create_ca(self.ca, validity=authority.for_days(authority.CA_DAYS))
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._tasks = {}

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        try:
            for server in list(self._tasks):
                self.stop(server)
        finally:
            self.call(self._loop.shutdown_default_executor())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def certify(self, asn, *prefixes, addresses=None, validity=None):
        """Its key servers are at `addresses`, or at the first prefix's first one. Certify before `start`."""
        servers = [free_endpoint(it) for it in addresses or [ip_network(prefixes[0])[1]]]
        folder = self.directory / f"as{asn}"
        authority.issue(self.ca, folder, asn, prefixes, servers, validity)
        return CertifiedAs(asn, prefixes, servers, folder, self.clock)

    def make(self, certified, state=None, passport=None, **table):
        """A server that is not running. `table` has further keys of [piskes]."""
        listen = table.pop("listen", certified.servers)
        table = {"credentials": certified.folder, "repository": self.repository, "listen": listen} | table
        state = state or Path(tempfile.mkdtemp(dir=self.directory))
        return KeyServer(certified.asn, PiskesConfig.model_validate(table), state, passport, self.clock)

    def idle(self, certified, **options):
        """As `make`, but it has read the repository."""
        server = self.make(certified, **options)
        self.call(server.scan())
        return server

    def start(self, certified, **options):
        server = self.make(certified, **options)

        async def begin():
            self._tasks[server] = asyncio.create_task(server.serve())

        self.call(begin())
        eventually(lambda: not any("listen" in it for it in self.status(server).problems))
        return server

    def stop(self, server):
        async def end(task):
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

        self.call(end(self._tasks.pop(server)))

    def status(self, server):
        async def read():
            return server.status()

        return self.call(read())

    def call(self, coroutine):
        """Runs it on the servers' event loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)


def mutants(original, count, seed):
    """Copies with bytes changed, cut off or added."""
    chance = random.Random(seed)
    for _ in range(count):
        mutant = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(mutant) + 1)
            mutant[at : at + chance.choice([0, 1, 1, 1, 1, 4])] = chance.randbytes(
                chance.choice([0, 1, 1, 1, 1, 4])
            )
        if mutant != original:
            yield bytes(mutant)


def counted(server, prefix=""):
    return {name: count for name, count in server.own.counters.items() if count and name.startswith(prefix)}
