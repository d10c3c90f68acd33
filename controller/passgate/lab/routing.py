"""What a lab needs of a BGP daemon. bird.py and frr.py each provide it."""

from collections.abc import Collection
from typing import Protocol

from passgate.lab import bird, frr
from passgate.lab.layout import Network, Node
from passgate.lab.rundir import RunDirectory, Service


class RoutingDaemon(Protocol):
    def services(self, router: Node, directory: RunDirectory) -> list[Service]:
        """Writes the router's configs, and lists the processes that read them."""

    def sessions(self, router: Node, directory: RunDirectory) -> dict[str, bool]:
        """Whether each session is established, by `Port.session` or as `controller`."""

    def announce(self, router: Node, directory: RunDirectory, withdrawn: Collection[Network]) -> None:
        """From now on, restarts included, neighbours hear of all the AS's prefixes but these."""


def routing_daemon(router: Node) -> RoutingDaemon:
    return frr if router.domain.spec.bgp == "frr" else bird
