"""An upgraded router's Click config. It has the shape of configs/border-router.click."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from passgate.dataplane.engines import quote
from passgate.lab.layout import Node, Peer, Port
from passgate.lab.rundir import REPLAY_WINDOWS
from passgate.lab.topology import MAX_RATE

MTU = 1500

# Slow links and shared processors delay a lab's packets far more than the defaults allow for. Its rates are
# low, so 2 MiB of filters are enough.
REPLAY_SETTINGS = "RATE 100000, JITTER 1s, WINDOW 101, ROTATION 1200ms, BLOCKS 16384, SOURCES 4096"

TEMPLATE = """\
// {name}, a border router of AS {number}. Copies of the libraries lie beside this file.

require(passgate);
{requirements}{definitions}
passport :: PassportState(
    {state});
{defences}
ControlSocket(UNIX, {socket});

{ports}"""


def click_config(router: Node, socket: Path) -> str:
    weights = router.domain.spec.weights
    definitions = ""
    if weights:
        definitions = (
            f"\ndefine($VERIFIED_WEIGHT {weights.verified}, $UNVERIFIED_WEIGHT {weights.unverified});\n"
        )
    if router.domain.spec.fpac:
        definitions += f"\ndefine($LOOPBACKS {_words(router.loopbacks)});\n"
    return TEMPLATE.format(
        name=router.name,
        number=router.domain.number,
        requirements="".join(f"require(library {name});\n" for name in libraries(router)),
        definitions=definitions,
        state=",\n    ".join(f"{key} {value}" for key, value in _state(router).items()),
        defences="".join(_defences(router, socket.with_name(REPLAY_WINDOWS))),
        socket=quote(socket),
        ports="".join(_port(port) for port in router.ports),
    )


def libraries(router: Node) -> list[str]:
    """The files of configs/ that the router's config needs, in order."""
    spec = router.domain.spec
    return [
        "weighted-queues.click" if spec.weights else "priority-queues.click",
        "fpac.click" if spec.fpac else "no-fpac.click",
        "ports.click",
        *(["switched-port.click"] if router.switched else []),
    ]


def judging_elements(router: Node) -> list[str]:
    """The elements that give packets their verdicts."""
    return [
        *(f"{port.identifier}/check" for port in router.ports_to(Peer.HOST)),
        *(f"{port.identifier}/{step}" for port in router.external_ports for step in ("verify", "stamp")),
    ]


def _state(router: Node) -> dict[str, str]:
    domain = router.domain
    interfaces = [address.ip for port in router.ports for address in port.addresses]
    # Each PassportVerify adds its own link, and a router with a switch has none.
    others = [other for other in domain.routers if other is not router or router.switched]
    others_links = [port for other in others for port in other.external_ports]
    return {
        "AS": str(domain.number),
        "PREFIXES": _words(domain.prefixes),
        "LOCAL": _words([*router.loopbacks, *domain.endpoints, *domain.further_addresses, *interfaces]),
        "LINKS": _words(address.network for port in others_links for address in port.addresses),
        "CUSTOMERS": _words(sorted(customer.number for customer in domain.neighbours(Peer.CUSTOMER))),
        "STAMPER": str(domain.routers.index(router)),
        **({"MODE": domain.spec.mode} if domain.spec.mode != "enforce" else {}),
        **({"SEQUENCE": "true"} if domain.spec.replay else {}),
    }


def _defences(router: Node, windows: Path) -> Iterator[str]:
    if router.domain.spec.replay and not router.switched:
        yield f"replay :: ReplayFilter(passport, FILE {quote(windows)},\n    {REPLAY_SETTINGS});\n"
    if router.domain.spec.fpac:
        yield "fpac :: FpacState;\n"


def _port(port: Port) -> str:
    wire = port.checked_device if port.switched else port.device
    common = f"passport, WIRE {wire}, LINUX {port.linux_device}, RATE {_rate(port.rate or MAX_RATE)}"
    addresses = f"ADDRESSES {_words(port.addresses)}"
    if port.peer is Peer.HOST:
        return f"{port.identifier} :: HostPort({common});\n"
    if port.peer is Peer.INTERNAL:
        return f"{port.identifier} :: InternalPort({common}, {addresses});\n"
    if port.switched:
        return f"{port.identifier} :: SwitchedPort({common},\n    {addresses}, MTU {MTU}, GTSM true);\n"
    neighbour = f"NEIGHBOR {port.far.node.domain.number}, RELATION {port.relation}"
    if members := port.other_members:
        senders = (f"{member.ethernet}={member.node.domain.number}" for member in members)
        neighbour += f",\n    EXCHANGE {_words(senders)}"
    return (
        f"{port.identifier} :: ExternalPort({common},\n    {addresses}, MTU {MTU}, GTSM true, {neighbour});\n"
    )


def _rate(bits: int) -> str:
    return f"{bits / 1e6:.9g}Mbps"


def _words(values: Iterable[object]) -> str:
    return quote(" ".join(map(str, values)))
