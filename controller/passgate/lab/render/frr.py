"""An FRR router's zebra.conf and bgpd.conf, with the policy of bird.py and the shape of configs/frr.conf."""

from collections.abc import Collection, Iterator

from passgate.lab.layout import Network, Node, Peer, Port
from passgate.lab.render.bird import LOCAL_PREFERENCE

CONTROLLER = "127.0.0.2"
# Those of the controller's routes. FRR needs a route to each next hop, but an unreachable one will do.
DUMMY_NEXT_HOPS = {4: "192.0.0.8", 6: "100::2"}
IP = {4: "ip", 6: "ipv6"}

ZEBRA = """\
! The router's own traffic comes from its loopback, which lies in the AS's space. Link subnets may not.
route-map SOURCE{family} permit 10
 set src {loopback}
exit
{ip} protocol bgp route-map SOURCE{family}
"""

HEADER = """\
! FRR on {name}, a router of AS {number}.

bgp route-map delay-timer 1

! A route with an empty path is a subnet of one of our routers, and may lie in another's space.
bgp as-path access-list FOREIGN seq 10 permit .

! The controller's routes carry the key attribute, and beat those of `network` while it runs.
route-map FROM_CONTROLLER permit 10
 set weight 65535
exit
route-map TO_CONTROLLER permit 10
 match as-path FOREIGN
exit
"""

# Every router originates the aggregate itself. Learning it from another could only make a loop.
INTERNAL_POLICY = """
route-map TO_SIBLING{family} deny 10
 match {ip} address prefix-list OURS{family}
exit
route-map TO_SIBLING{family} permit 20
exit
"""

EXTERNAL_POLICY = """
route-map {name}_in deny 10
 match {ip} address prefix-list INSIDE{family}
exit
route-map {name}_in permit 20
 set local-preference {preference}
exit
route-map {name}_out permit 10
 match {ip} address prefix-list ANNOUNCED{family}
{prepend}exit
route-map {name}_out permit 20
 match as-path FOREIGN
{only_customers}{prepend}exit
"""

ROUTER = """
router bgp {number}
 bgp router-id {router_id}
 no bgp default ipv4-unicast
 no bgp network import-check
 coalesce-time 0
"""

# Labs start, and mend, in seconds.
SESSION = """\
 neighbor {neighbor} remote-as {number}
 neighbor {neighbor} description {name}
 neighbor {neighbor} ttl-security hops 1
 neighbor {neighbor} timers connect 1
"""

CONTROLLER_SESSION = f"""\
 neighbor {CONTROLLER} remote-as internal
 neighbor {CONTROLLER} description controller
 neighbor {CONTROLLER} passive
"""

CONTROLLER_CHANNEL = f"""\
  neighbor {CONTROLLER} activate
  neighbor {CONTROLLER} route-reflector-client
  neighbor {CONTROLLER} route-map FROM_CONTROLLER in
  neighbor {CONTROLLER} route-map TO_CONTROLLER out
"""


def zebra_config(router: Node) -> str:
    return "zebra route-map delay-timer 0\n" + "".join(
        ZEBRA.format(family=address.version, ip=IP[address.version], loopback=address)
        for address in router.loopbacks
    )


def bgpd_config(router: Node, withdrawn: Collection[Network] = ()) -> str:
    header = HEADER.format(name=router.name, number=router.domain.number)
    return "".join([header, *_policies(router, withdrawn), *_router(router)])


def controller_table(router: Node) -> str:
    """For controller.toml. bgpd has one port for all sessions, and takes none at an address in 127/8."""
    if router.domain.spec.bgp != "frr":
        return ""
    return f'\n[bgp]\naddress = "{router.loopbacks[0]}"\nport = 179\n'


def session_names(router: Node) -> list[str]:
    names = [port.session(family) for family in router.domain.families for port in _speaking_ports(router)]
    return names + ["controller"] * router.upgraded


def announcement(router: Node, prefix: Network) -> str:
    """The line that lets neighbours hear of one of the AS's prefixes."""
    return _entry(router, "ANNOUNCED", prefix)


def _entry(router: Node, name: str, prefix: Network) -> str:
    place = router.domain.prefixes.index(prefix) + 1
    return f"{IP[prefix.version]} prefix-list {name}{prefix.version} seq {place} permit {prefix}"


def _speaking_ports(router: Node) -> list[Port]:
    return [port for port in router.ports if port.peer is not Peer.HOST]


def _policies(router: Node, withdrawn: Collection[Network]) -> Iterator[str]:
    domain = router.domain
    for prefix in domain.prefixes:
        yield f"\n{_entry(router, 'OURS', prefix)}\n"
        yield f"{_entry(router, 'INSIDE', prefix)} le {prefix.max_prefixlen}\n"
        if prefix not in withdrawn:
            yield f"{announcement(router, prefix)}\n"
    for family in domain.families:
        if len(domain.routers) > 1:
            yield INTERNAL_POLICY.format(family=family, ip=IP[family])
        for port in router.external_ports:
            only_customers = f" match local-preference {LOCAL_PREFERENCE[Peer.CUSTOMER]}\n"
            prepend = f" set as-path prepend{f' {domain.number}' * port.prepend}\n"
            yield EXTERNAL_POLICY.format(
                name=port.session(family),
                family=family,
                ip=IP[family],
                preference=LOCAL_PREFERENCE[port.relation],
                only_customers="" if port.peer is Peer.CUSTOMER else only_customers,
                prepend=prepend if port.prepend else "",
            )


def _router(router: Node) -> Iterator[str]:
    domain = router.domain
    yield ROUTER.format(number=domain.number, router_id=router.loopbacks[0])
    for port in _speaking_ports(router):
        for address in port.far.addresses:
            number = port.far.node.domain.number
            yield SESSION.format(neighbor=address.ip, number=number, name=port.session(address.version))
            if port.passive:
                yield f" neighbor {address.ip} passive\n"
            if port.peer is Peer.EXCHANGE:
                yield f" no neighbor {address.ip} enforce-first-as\n"
    if router.upgraded:
        yield CONTROLLER_SESSION
    for index, family in enumerate(domain.families):
        yield f" address-family ipv{family} unicast\n"
        yield from (f"  network {prefix}\n" for prefix in domain.prefixes if prefix.version == family)
        if len(domain.routers) > 1:
            yield "  redistribute connected\n"
        for port in _speaking_ports(router):
            neighbor = port.far.addresses[index].ip
            yield from (f"  neighbor {neighbor} {setting}\n" for setting in _channel(port, family))
        if router.upgraded:
            yield CONTROLLER_CHANNEL
        yield " exit-address-family\n"
    yield "exit\n"


def _channel(port: Port, family: int) -> list[str]:
    if port.peer is Peer.INTERNAL:
        return ["activate", "next-hop-self", f"route-map TO_SIBLING{family} out"]
    return ["activate", *(f"route-map {port.session(family)}_{way} {way}" for way in ("in", "out"))]
