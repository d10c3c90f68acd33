"""A DNS server's nsd.conf and zone. NSD is stock, and neither file knows of PISKES."""

from pathlib import Path

from passgate.lab.layout import Layout, Node

ZONE = "lab.test"  # RFC 6761 keeps .test from ever being delegated
ZONE_FILE = f"{ZONE}.zone"
ANY_ADDRESS = "192.0.2.1"  # of every name under any.lab.test
# By label, the number of strings of 200 characters in a TXT record.
TEXTS = {"medium": 5, "big": 18}

CONFIG = """\
# NSD on {name}. Its rate limiting is off, so that what stops a reflection is the guard alone.

server:
{addresses}    username: ""
    server-count: 1
    zonesdir: "{directory}"
    xfrdir: "{directory}"
    database: ""
    pidfile: ""
    xfrdfile: ""
    zonelistfile: "zone.list"
    rrl-size: 1
    rrl-ratelimit: 0
    rrl-whitelist-ratelimit: 0
    # The size that RFC 6891 suggests, and that makes a server a good reflector.
    ipv4-edns-size: 4096
    ipv6-edns-size: 4096

remote-control:
    control-enable: no

zone:
    name: "{zone}"
    zonefile: "{zone_file}"
"""


def nsd_config(server: Node, directory: Path) -> str:
    addresses = "".join(f"    ip-address: {address}\n" for address in server.addresses)
    return CONFIG.format(
        name=server.name, addresses=addresses, directory=directory, zone=ZONE, zone_file=ZONE_FILE
    )


def zone(server: Node, layout: Layout) -> str:
    lines = [
        f"$ORIGIN {ZONE}.",
        "$TTL 60",
        f"@ SOA {server.name} hostmaster 1 3600 600 86400 60",
        f"@ NS {server.name}",
        f"*.any A {ANY_ADDRESS}",
    ]
    for node in layout.nodes.values():
        lines += [f"{node.name} {'A' if it.version == 4 else 'AAAA'} {it}" for it in node.addresses]
    lines += [f"{label} TXT" + f' "{"x" * 200}"' * strings for label, strings in TEXTS.items()]
    return "\n".join(lines) + "\n"
