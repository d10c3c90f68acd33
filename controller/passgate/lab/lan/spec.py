"""What a LAN lab consists of, and its addresses.

    A, B, ... === switch                                   a Linux bridge, and 10.1.1.0/24
                    `=== gate === R1 === R2 === Far        with `border`

R1 and R2 are Passport border routers of two ASes. R1 is the LAN's gateway, and its CLL runs in `gate`, as a
bump in its wire: so R1's source check sees the packets as the hosts sent them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network

from passgate.errors import UserError
from passgate.lab.topology import Topology

SWITCH, GATE, ROUTER, FAR = "switch", "gate", "R1", "Far"
BRIDGE = "lan"
WIRE = f"to-{SWITCH}"

# That of the first host of the first AS, which is `gate`.
SUBNET = IPv4Network("10.1.1.0/24")
GATEWAY = SUBNET[1]
FIRST_STATION, FIRST_LEASE = 10, 100
MAX_STATIONS = FIRST_LEASE - FIRST_STATION
MAX_POOL = 100


@dataclass(frozen=True)
class Station:
    """A host. Each is enrolled with the lab's CA, whether or not it starts with CLL."""

    name: str
    cll: bool = True
    dhcp: bool = False  # it has a base certificate, and no address until `start_dhcp_client`
    dhcp_server: bool = False  # its certificate names the pool; see `start_dhcp_server`
    rate: int | None = None  # of its link, each way, in bits per second
    options: Sequence[str] = ()  # for `passgate cll host`


@dataclass(frozen=True)
class Lan:
    hosts: Sequence[Station]
    engine: str | None = None
    pool_size: int = 8
    ipv6: bool = False
    hub: bool = False  # every host sees every frame, as on a shared medium
    border: bool = False
    border_options: Sequence[str] = ()  # for the router's `passgate cll host`

    def __post_init__(self) -> None:
        if len(self.hosts) > MAX_STATIONS or not 1 <= self.pool_size <= MAX_POOL:
            raise UserError(f"a LAN has up to {MAX_STATIONS} hosts, and a pool of 1 to {MAX_POOL} addresses")

    @property
    def pool(self) -> list[str]:
        return [str(SUBNET[FIRST_LEASE + index]) for index in range(self.pool_size)]

    def station(self, name: str) -> Station:
        for station in self.hosts:
            if station.name == name:
                return station
        raise UserError(f"the LAN has no host {name!r}; it has {', '.join(it.name for it in self.hosts)}")

    def address(self, name: str) -> str:
        return str(SUBNET[self._number(name)])

    def ethernet(self, name: str) -> str:
        return f"02:00:0a:01:01:{self._number(name):02x}"

    def topology(self) -> Topology:
        """The namespaces and links. The switch is made as a lone router, and then turned into a bridge."""
        switch = {"number": 64500, "routers": [SWITCH], "hosts": {it.name: SWITCH for it in self.hosts}}
        border = [
            {"number": 64501, "routers": [ROUTER], "hosts": {GATE: ROUTER}, "upgraded": True},
            {"number": 64502, "routers": ["R2"], "hosts": {FAR: "R2"}, "upgraded": True},
        ]
        links = [{"ends": [ROUTER, "R2"]}]
        parts = {"as": [*border, switch], "link": links} if self.border else {"as": [switch]}
        return Topology.model_validate({"version": 1, "engine": self.engine, **parts})

    def _number(self, name: str) -> int:
        return 1 if name in (GATE, ROUTER) else FIRST_STATION + self.hosts.index(self.station(name))
