"""Made-up RIPE Atlas results. The router "3.1" is in AS 3."""

from ipaddress import ip_address

from passgate.routefiles.table import Table

TARGET = 9
_MAPPED = range(1, 200)


def address(name, family=4):
    asn, host = name.split(".")
    return f"198.18.{asn}.{host}" if family == 4 else f"2001:db8:{asn}::{host}"


def route_table():
    table = Table("routes")
    for asn in _MAPPED:
        for family, length in (4, 24), (6, 48):
            table.add(ip_address(address(f"{asn}.0", family)).packed, length, [(asn,)])
    return table


def route_list():
    return "".join(f"{address(f'{asn}.0')}/24 {asn}\n" for asn in _MAPPED)


def traceroute(source, destination, *hops, family=4):
    """From a probe behind a NAT in one AS to a host in another. A hop lists those who answer."""
    answers = [
        [{"x": "*"} if name == "*" else {"from": address(name, family), "rtt": 1.5} for name in hop.split()]
        for hop in (*hops, f"{destination}.200")
    ]
    return {
        "prb_id": source,
        "type": "traceroute",
        "af": family,
        "from": address(f"{source}.200", family),
        "src_addr": "192.168.1.2",
        "dst_addr": address(f"{destination}.200", family),
        "result": [{"hop": ttl, "result": replies} for ttl, replies in enumerate(answers, 1)],
    }
