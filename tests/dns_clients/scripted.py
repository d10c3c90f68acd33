"""A DNS server on loopback that holds its AS's secret, and answers as a test tells it to."""

import asyncio
from contextlib import AsyncExitStack, contextmanager, suppress
from ipaddress import ip_address

import dns.flags
import dns.message
import dns.rrset

from passgate.wire.piskes import dns as option
from passgate.wire.piskes.epochs import Schedule
from passgate.wire.piskes.hierarchy import DNS
from support.keyservers import free_endpoint

CLIENT_AS, SERVER_AS = 64501, 64502
CLIENT = ip_address("127.0.0.1")
TRUE, FALSE = "192.0.2.1", "203.0.113.66"


def response(wire, address=TRUE, name=None, flags=0, texts=0):
    """Without any option. `name` replaces the question's, and `texts` are strings of 200 bytes."""
    query = dns.message.from_wire(wire)
    if name:
        query.question = dns.message.make_query(name, "A").question
    reply = dns.message.make_response(query)
    reply.flags |= flags
    if not flags & dns.flags.TC:
        record = ("TXT", f'"{"x" * 200}" ' * texts) if texts else ("A", address)
        reply.answer.append(dns.rrset.from_text(query.question[0].name, 60, "IN", *record))
    return reply.to_wire(max_size=65535)


class ScriptedServer(asyncio.DatagramProtocol):
    """`udp` and `tcp` turn a query into the replies to send."""

    def __init__(self, address, master, epoch_seconds):
        self.endpoint = free_endpoint(address)
        self.udp = self.tcp = lambda query: [self.sign(response(query), query)]
        self.queries = []  # over UDP
        self._master, self._schedule = master, Schedule(SERVER_AS, epoch_seconds)

    def key(self, query):
        index = self._schedule.index(CLIENT_AS, option.read_option(query).timestamp / 1000)
        secret = self._master.secret_value(DNS, self._schedule.epoch(index))
        return secret.level1(CLIENT_AS).host_host(DNS, self.endpoint.address, CLIENT).raw

    def sign(self, reply, query, whole=True):
        option.check_query(query, self.key(query), whole=whole)
        return option.sign_response(reply, query, self.key(query), whole=whole)

    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, query, peer):
        self.queries.append(query)
        self.peer = peer
        for reply in self.udp(query):
            self.transport.sendto(reply, peer)

    async def _converse(self, reader, writer):
        with suppress(OSError, EOFError):
            for reply in self.tcp(await reader.readexactly(int.from_bytes(await reader.readexactly(2)))):
                writer.write(len(reply).to_bytes(2) + reply)
        writer.close()

    async def listen(self, stack):
        local = (str(self.endpoint.address), self.endpoint.port)
        await asyncio.get_running_loop().create_datagram_endpoint(lambda: self, local)
        stack.callback(self.transport.close)
        stack.callback((await asyncio.start_server(self._converse, *local)).close)


@contextmanager
def on_loop(world, start):
    """Runs `start(stack)` on the key servers' event loop, and closes the stack after the block."""
    stack = AsyncExitStack()
    try:
        yield world.call(start(stack))
    finally:
        world.call(stack.aclose())
