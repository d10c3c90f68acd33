"""Controllers' reservations joined by a list of datagrams, in simulated time.

After every commit, `Mesh.audit` checks that no verifier could drop a packet that is still under way.
"""

from ipaddress import ip_address

from control.feed import Tables, announcement, private
from passgate.control.config import ControllerConfig
from passgate.control.reservations.service import Reservations
from passgate.control.routes import RouteTable
from passgate.control.state import Identity
from passgate.dataplane.reservations import Usage
from passgate.dataplane.tables import Prefix
from passgate.wire.attribute import KeyAttribute

STEP = 0.1
FLIGHT_SECONDS = 0.9  # of a data packet; just under drain_seconds
LIMIT = 1000
DECLARED = {"number": 7, "source": "10.1.5.0/24", "destination": "10.4.5.0/24", "rate": "500kbps"}


def config(asn, host=1, reservation=(), **fpac):
    return ControllerConfig.model_validate(
        {
            "version": 1,
            "asn": asn,
            "prefixes": [f"10.{asn}.0.0/16"],
            "endpoints": [f"10.{asn}.0.{host}"],
            "advertise": True,
            "state_directory": "state",
            "run_directory": "run",
            "dataplane": {"socket": "engine.sock"},
            "fpac": {"capacity": "1Mbps", "refresh_seconds": 2, "drain_seconds": 1} | fpac,
            "reservation": reservation,
        }
    )


class Node:
    """AS n owns 10.n/16. `engine` is the table in its data plane."""

    def __init__(self, mesh, settings):
        self.mesh, self.asn, self.address = mesh, settings.asn, settings.endpoints[0]
        self.tables = Tables(Identity(self.asn, 1, 0, 0, private(self.asn)))
        self.tables.rib.routes = RouteTable([Prefix.parse(settings.prefixes[0])])
        self.counters = self.tables.counters
        self.engine, self.counting, self.sent = {}, set(), {}
        self.service = None
        self.restart_controller(settings)

    def learn(self, *path, upgraded=True, value=None, serial=1):
        asn = path[-1]
        key = KeyAttribute(asn, serial, 0, private(value or asn).public, None, ip_address(f"10.{asn}.0.1"))
        self.tables.feed(announcement(f"10.{asn}.0.0/16", path, key if upgraded else None))

    def restart_controller(self, settings=None):
        self.settings = settings or self.settings
        routes, saved = self.tables.rib.routes, self.service.hops() if self.service else {}
        self.service = Reservations(self.settings, self.tables.keys, routes, self.mesh.post, self.counters)
        self.service.inherit(saved)
        self.running = True

    def restart_engine(self):
        self.engine, self.counting = {}, set()
        self.service.engine_lost()

    def step(self, now):
        self.engine = self.service.table()
        self.counting &= {secret for it in self.engine.values() for secret in it.secrets}
        usage = {
            name: Usage(sent=self.sent.get(stamping_secret(it), 0), limit=LIMIT)
            for name, it in self.engine.items()
        }
        self.service.observe(self.engine, usage)
        self.service.tick(now)

    @property
    def held(self):
        (reservation,) = self.engine.values() or [None]
        return reservation

    @property
    def secret(self):
        return self.held and stamping_secret(self.held)

    def states(self, index=0):
        status = self.service.status()[index]
        return status.state, {str(hop.address): hop.cause or hop.state for hop in status.hops}


def stamping_secret(reservation):
    return None if reservation.send is None else reservation.secrets[reservation.send]


class Mesh:
    def __init__(self):
        self.nodes, self.now = {}, 1000.0
        self.queue, self.log = [], []
        self.loses = lambda source, destination: False
        self.verifiers = None  # all nodes
        self._in_flight, self._used = {}, set()

    def add(self, *arguments, **settings):
        node = Node(self, config(*arguments, **settings))
        self.nodes[node.address] = node
        return node

    def post(self, source, destination, datagram):
        self.log.append((datagram, source, destination))
        if not self.loses(source, destination):
            self.queue.append(self.log[-1])

    def run(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.now += STEP
            arriving, self.queue = self.queue, []
            for datagram, source, destination in arriving:
                if (node := self.nodes.get(destination)) and node.running:
                    node.service.receive(datagram, source, destination, self.now)
            for node in self.nodes.values():
                if node.running:
                    node.step(self.now)
                self.audit()

    def audit(self):
        for node in self.nodes.values():
            for it in node.engine.values():
                if secret := stamping_secret(it):
                    self._in_flight[it.name, it.send, secret] = self.now + FLIGHT_SECONDS
                    if secret not in node.counting:  # its count starts at 0
                        assert (secret, it.tag) not in self._used, "would be dropped as replayed"
                        self._used.add((secret, it.tag))
                        node.counting.add(secret)
        self._in_flight = {packet: until for packet, until in self._in_flight.items() if until > self.now}
        for name, epoch, secret in self._in_flight:
            for node in self.verifiers or self.nodes.values():
                if name in node.engine:
                    assert node.engine[name].secrets[epoch] in (None, secret), "would be dropped as forged"


def line(declared=(DECLARED,), owner=None, transit=None):
    """AS 1 declares; AS 2 is upgraded, AS 3 legacy, and AS 4 the destination."""
    mesh = Mesh()
    a, b, d = mesh.add(1, 1, declared, **owner or {}), mesh.add(2, **transit or {}), mesh.add(4)
    a.learn(2)
    a.learn(2, 3, upgraded=False)
    a.learn(2, 3, 4)
    b.learn(1)
    d.learn(3, 2, 1)
    return mesh, a, b, d
