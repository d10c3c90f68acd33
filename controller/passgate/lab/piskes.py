"""A lab's PISKES: its CA, its ASes' certificates, and what controllers and hosts are told of them."""

import json
import secrets
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from passgate.files import write_atomically
from passgate.lab.layout import Domain, Layout, Node
from passgate.lab.rundir import RunDirectory
from passgate.wire.piskes.requests import Endpoint

MAX_KEY_SERVERS = 8  # a certificate names up to 16 addresses
GUARD_PROTOCOLS, MIDDLEBOX_PROTOCOLS = ("dns",), ("hosts", "icmp")
# With a dot, no node can have these names.
AUTHORITY = "piskes.ca"
CREDENTIALS = "piskes.AS{number}"
TOKEN = "piskes.{delegate}.token"

TABLE = """
[piskes]
credentials = "../{credentials}"
repository = "../{authority}/repository"
listen = {listen}
epoch_seconds = {epoch_seconds}
"""

DELEGATE = """
[[piskes.delegate]] # {name}
address = "{address}"
protocols = {protocols}
token_file = "../{token}"
"""


def serving_routers(domain: Domain) -> list[Node]:
    """Those that are the AS's key servers."""
    return domain.routers[:MAX_KEY_SERVERS] if domain.spec.piskes else []


def issue_certificates(layout: Layout, directory: RunDirectory) -> None:
    domains = [domain for domain in layout.domains if domain.spec.piskes]
    if not domains:
        return
    from passgate.piskes import authority  # X.509 is slow to import

    authority.create_ca(directory.path / AUTHORITY)
    for domain in domains:
        servers = [Endpoint(address) for router in serving_routers(domain) for address in router.loopbacks]
        credentials = directory.path / CREDENTIALS.format(number=domain.number)
        authority.issue(directory.path / AUTHORITY, credentials, domain.number, domain.prefixes, servers)


def issue_tokens(layout: Layout, directory: RunDirectory) -> None:
    for delegate in _delegates(layout):
        write_atomically(token_file(delegate, directory), secrets.token_hex(16) + "\n", private=True)


def token_file(host: Node, directory: RunDirectory) -> Path:
    """Hosts behind one NAT are one delegate, and so share it."""
    return directory.path / TOKEN.format(delegate=host.outside.name)


def trust(directory: RunDirectory) -> Path:
    return directory.path / AUTHORITY / "ca.pem"


def key_servers(node: Node) -> list[str]:
    """Those of the node's AS, the nearest first."""
    nearest = node if node.is_router else node.router
    routers = sorted(serving_routers(node.domain), key=lambda router: router is not nearest)
    return [str(address) for router in routers for address in router.loopbacks]


def environment(node: Node, layout: Layout, directory: RunDirectory) -> dict[str, str]:
    """What lets `passgate piskes dig`, or a delegated service, run in the node without options."""
    if not node.domain.spec.piskes:
        return {}
    found = {"PASSGATE_KEY_SERVER": " ".join(key_servers(node)), "PASSGATE_TRUST": str(trust(directory))}
    if any(host is node for host, _ in _services(layout)):
        found["PASSGATE_TOKEN_FILE"] = str(token_file(node, directory))
    return found


def client_options(node: Node, directory: RunDirectory) -> list[str]:
    servers = (f"--key-server={address}" for address in key_servers(node))
    return [*servers, f"--trust={trust(directory)}"]


def controller_tables(router: Node, layout: Layout) -> Iterator[str]:
    if router not in serving_routers(router.domain):
        return
    yield TABLE.format(
        credentials=CREDENTIALS.format(number=router.domain.number),
        authority=AUTHORITY,
        listen=json.dumps([str(address) for address in router.loopbacks]),
        epoch_seconds=layout.topology.piskes.epoch_seconds,
    )
    for host, protocols in _delegates(layout).items():
        if host.domain is router.domain:
            for address in host.addresses:
                yield DELEGATE.format(
                    name=host.name,
                    address=address,
                    protocols=json.dumps(sorted(protocols)),
                    token=TOKEN.format(delegate=host.name),
                )


def _services(layout: Layout) -> Iterator[tuple[Node, tuple[str, ...]]]:
    """The hosts that may have secret values, each with the protocols."""
    for name in layout.topology.guarded_hosts:
        yield layout.node(name), GUARD_PROTOCOLS
    for middlebox in layout.topology.middleboxes:
        if (host := layout.node(middlebox.host)).domain.spec.piskes:
            yield host, MIDDLEBOX_PROTOCOLS


def _delegates(layout: Layout) -> dict[Node, set[str]]:
    """A key server knows a delegate by the address that it sees."""
    delegates: defaultdict[Node, set[str]] = defaultdict(set)
    for host, protocols in _services(layout):
        delegates[host.outside].update(protocols)
    return delegates
