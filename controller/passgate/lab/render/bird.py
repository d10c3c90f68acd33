"""The bird.conf of a router or a route server. A legacy router's holds nothing that knows of Passport."""

from collections.abc import Collection, Iterable, Iterator

from passgate.lab.layout import Network, Node, Peer, Port

# Valley-free routing: prefer customers' routes, and give peers and providers no others.
LOCAL_PREFERENCE = {Peer.CUSTOMER: 300, Peer.PEER: 200, Peer.PROVIDER: 100}

HEADER = """\
# BIRD on {name}, a {kind} of AS {number}.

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

define OURS{family} = [ {ours} ];
define ANNOUNCED{family} = [ {announced} ];
define INSIDE{family} = [ {inside} ];

protocol direct direct{family} {{ ipv{family}; }}

# The router's own traffic comes from its loopback, which lies in the AS's space. Link subnets may not.
protocol kernel kernel{family} {{
  metric 1024;
  ipv{family} {{
    export filter {{ if source = RTS_DEVICE then reject; krt_prefsrc = {loopback}; accept; }};
  }};
}}

protocol static aggregate{family} {{ ipv{family} {{ preference 10; }}; {aggregates} }}
"""

# A route with an empty path is a subnet of one of our routers, and may lie in another's space.
EXTERNAL_SESSION = """
protocol bgp {name} from session {{
  neighbor {neighbor} as {number}; # {relation}
  passive {passive};
  ipv{family} {{
    import filter {{ if net ~ INSIDE{family} then reject; bgp_local_pref = {preference}; accept; }};
    export filter {{
      if net !~ ANNOUNCED{family} && !(source = RTS_BGP && bgp_path.len > 0{only_customers}) then reject;
     {prepend} accept;
    }};
  }};
}}
"""

# Every router originates the aggregate itself. Learning it from another could only make a loop.
INTERNAL_SESSION = """
protocol bgp {name} from session {{
  neighbor {neighbor} as OUR_AS;
  passive {passive};
  direct;
  ipv{family} {{ import all; export where net !~ OURS{family}; next hop self; }};
}}
"""

# It changes neither path nor next hop, and installs no route: packets go from member to member.
MEMBER_SESSION = """
protocol bgp {name} from session {{
  neighbor {neighbor} as {number};
  passive {passive};
  rs client;
  ipv{family} {{ import all; export all; next hop keep; }};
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
    4: "  ipv4 { import filter from_controller; export where source = RTS_BGP && bgp_path.len > 0; };\n",
    6: "  ipv6 { import filter from_controller; export where source = RTS_BGP && bgp_path.len > 0;\n"
    "         next hop address 100::1; };\n",
}


def bird_config(router: Node, withdrawn: Collection[Network] = ()) -> str:
    header = HEADER.format(
        name=router.name,
        kind="router" if router.is_router else "route server",
        number=router.domain.number,
        router_id=router.addresses[0],
        from_customer=LOCAL_PREFERENCE[Peer.CUSTOMER],
    )
    return header + "".join(_sections(router, withdrawn))


def _sections(router: Node, withdrawn: Collection[Network]) -> Iterator[str]:
    domain = router.domain
    for index, family in enumerate(domain.families):
        if router.is_router:
            ours = [prefix for prefix in domain.prefixes if prefix.version == family]
            yield FAMILY.format(
                family=family,
                ours=_set(ours),
                announced=_set(prefix for prefix in ours if prefix not in withdrawn),
                inside=_set(f"{prefix}+" for prefix in ours),
                aggregates=" ".join(f"route {prefix} unreachable;" for prefix in ours),
                loopback=router.loopbacks[index],
            )
        for port in router.ports:
            if port.peer is not Peer.HOST:
                yield _session(port, index, family)
    if router.upgraded:
        channels = "".join(CONTROLLER_CHANNELS[family] for family in domain.families)
        yield CONTROLLER_SESSION.format(channels=channels)


def _session(port: Port, index: int, family: int) -> str:
    names = {
        "name": port.session(family),
        "neighbor": port.far.addresses[index].ip,
        "number": port.far.node.domain.number,
        "family": family,
        "passive": "on" if port.passive else "off",
    }
    if port.peer is Peer.INTERNAL:
        return INTERNAL_SESSION.format(**names)
    if port.peer is Peer.MEMBER:
        return MEMBER_SESSION.format(**names)
    return EXTERNAL_SESSION.format(
        **names,
        relation=port.peer,
        preference=LOCAL_PREFERENCE[port.relation],
        only_customers="" if port.peer is Peer.CUSTOMER else " && bgp_local_pref = FROM_CUSTOMER",
        prepend=" bgp_path.prepend(OUR_AS);" * port.prepend,
    )


def _set(members: Iterable[object]) -> str:
    return ", ".join(map(str, members))
