"""Writes the topology file for a graph of ASes: each gets one router and one host, named after its number."""

from collections.abc import Iterable


def topology_text(
    ases: Iterable[int],
    transit_links: Iterable[tuple[int, int]],
    peer_links: Iterable[tuple[int, int]],
    upgraded: set[int],
    *,
    ipv6: bool,
) -> str:
    """A transit link names its provider first. The tables are long-hand, so that a person can add to them."""
    tables = ["# Made by `passgate topology import`.\n\nversion = 1\n" + ("ipv6 = true\n" if ipv6 else "")]
    for asn in sorted(ases):
        tables.append(
            f"[[as]]\nnumber = {asn}\nupgraded = {'true' if asn in upgraded else 'false'}\n"
            f'routers = ["R{asn}"]\nhosts = {{ H{asn} = "R{asn}" }}\n'
        )
    tables += [f'[[link]]\nends = ["R{up}", "R{down}"]\nprovider = "R{up}"\n' for up, down in transit_links]
    tables += [f'[[link]]\nends = ["R{one}", "R{other}"]\n' for one, other in peer_links]
    return "\n".join(tables)
