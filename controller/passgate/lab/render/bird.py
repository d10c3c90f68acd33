"""A router's bird.conf. A legacy router's holds nothing that knows of Passport."""

from collections.abc import Iterator

from passgate.lab.layout import Node, Peer, Port

# Valley-free routing: prefer customers' routes, and give peers and providers no others.
LOCAL_PREFERENCE = {Peer.CUSTOMER: 300, Peer.PEER: 200, Peer.PROVIDER: 100}

HEADER = """\
# BIRD on {name}, a router of AS {number}.

log stderr {{ info, remote, warning, error, auth, fatal, bug }};
router id {router_id};
define OUR_AS = {number};
define FROM_CUSTOMER = {from_customer};

protocol device {{}}

template bgp session {{
  local as OUR_AS;
  ttl security on;
  # Labs start, and mend, in seconds.
  connect delay time 1;
  connect retry time 2;
  error wait time 1, 5;
}}
"""

FAMILY = """
# IPv{family}

define OURS{family} = [ {prefix} ];
define INSIDE{family} = [ {prefix}+ ];

protocol direct direct{family} {{ ipv{family}; }}

# The router's own traffic comes from its loopback, which lies in the AS's space. Link subnets may not.
protocol kernel kernel{family} {{
  metric 1024;
  ipv{family} {{
    export filter {{ if source = RTS_DEVICE then reject; krt_prefsrc = {loopback}; accept; }};
  }};
}}

protocol static aggregate{family} {{ ipv{family} {{ preference 10; }}; route {prefix} unreachable; }}
"""

EXTERNAL_SESSION = """
protocol bgp {name} from session {{
  neighbor {neighbor} as {number}; # a {relation}
  ipv{family} {{
    import filter {{ if net ~ INSIDE{family} then reject; bgp_local_pref = {preference}; accept; }};
    export where net ~ OURS{family} || (source = RTS_BGP && net !~ INSIDE{family}{only_customers});
  }};
}}
"""

# Every router originates the aggregate itself. Learning it from another could only make a loop.
INTERNAL_SESSION = """
protocol bgp {name} from session {{
  neighbor {neighbor} as OUR_AS;
  direct;
  ipv{family} {{ import all; export where net !~ OURS{family}; next hop self; }};
}}
"""

CONTROLLER_SESSION = """
# The controller. Its routes carry the key attribute, and beat the static aggregates while it runs.

filter from_controller {{
  preference = 250;
  dest = RTD_UNREACHABLE;
  accept;
}}

protocol bgp controller {{
  local 127.0.0.1 port 1179 as OUR_AS;
  neighbor 127.0.0.2 as OUR_AS;
  strict bind;
  passive;
  rr client;
  error wait time 1, 5;
{channels}}}
"""

CONTROLLER_CHANNELS = {
    4: "  ipv4 { import filter from_controller; export where source = RTS_BGP && net !~ INSIDE4; };\n",
    6: "  ipv6 { import filter from_controller; export where source = RTS_BGP && net !~ INSIDE6;\n"
    "         next hop address 100::1; };\n",
}


def bird_config(router: Node) -> str:
    return "".join(_sections(router))


def _sections(router: Node) -> Iterator[str]:
    domain = router.domain
    yield HEADER.format(
        name=router.name,
        number=domain.number,
        router_id=router.loopbacks[0],
        from_customer=LOCAL_PREFERENCE[Peer.CUSTOMER],
    )
    for index, family in enumerate(domain.families):
        yield FAMILY.format(family=family, prefix=domain.prefixes[index], loopback=router.loopbacks[index])
        for port in router.ports:
            if port.peer is not Peer.HOST:
                yield _session(port, index, family)
    if router.upgraded:
        channels = "".join(CONTROLLER_CHANNELS[family] for family in domain.families)
        yield CONTROLLER_SESSION.format(channels=channels)


def _session(port: Port, index: int, family: int) -> str:
    names = {
        "name": f"{port.identifier}_v{family}",
        "neighbor": port.far.addresses[index].ip,
        "family": family,
    }
    if port.peer is Peer.INTERNAL:
        return INTERNAL_SESSION.format(**names)
    return EXTERNAL_SESSION.format(
        **names,
        number=port.far.node.domain.number,
        relation=port.peer,
        preference=LOCAL_PREFERENCE[port.peer],
        only_customers="" if port.peer is Peer.CUSTOMER else " && bgp_local_pref = FROM_CUSTOMER",
    )
