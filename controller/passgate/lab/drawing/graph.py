"""What a picture shows of a topology: a card for each AS and exchange, and the lines between cards."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from textwrap import wrap

from passgate.lab.topology import AutonomousSystem, Exchange, Topology

FONT_SIZE = 8.0
CHARACTER = 0.602 * FONT_SIZE  # the font is monospaced, so text needs no renderer to be measured
LINE = 10.0
PADDING = 5.0
ROUTER_HEIGHT = 14.0
ROUTER_GAP = 12.0
HOST_DROP = 7.0  # from a router to its hosts
PORT_SPREAD = 5.0  # between the lines of different kinds at one router


class Kind(StrEnum):
    TRANSIT = "provider to customer"
    PEERING = "peers"
    EXCHANGE = "exchange member"


def text_width(*lines: str) -> float:
    return CHARACTER * max(map(len, lines), default=0)


@dataclass(eq=False)
class Router:
    """Or an exchange's LAN."""

    name: str
    card: "Card" = field(repr=False)
    hosts: list[str]  # lines of names
    sends_down: bool = False  # a line leaves it downwards, which its hosts must make way for
    offset: float = 0.0  # of its centre, from the card's left edge

    @property
    def width(self) -> float:
        return max(text_width(self.name) + 2 * PADDING, 5 * PORT_SPREAD)

    @property
    def hosts_width(self) -> float:
        return text_width(*self.hosts) + PADDING if self.hosts else 0.0

    @property
    def hosts_left(self) -> float:
        """From the router's centre."""
        return 1.8 * PORT_SPREAD if self.sends_down else -self.hosts_width / 2

    @property
    def x(self) -> float:
        return self.card.left + self.offset


@dataclass(eq=False)
class Card:
    """A heading at the top left, a row of routers under it, and each router's hosts under that."""

    heading: list[str]
    upgraded: bool = False
    is_exchange: bool = False
    routers: list[Router] = field(default_factory=list)
    row: int = 0
    x: float = 0.0  # of its centre
    y: float = 0.0  # of its routers' centres
    width: float = 0.0

    def measure(self) -> None:
        """Lines reach a router from straight above, so the first stands clear of the heading."""
        least_centre, edge = PADDING + text_width(*self.heading) + 2 * PORT_SPREAD, PADDING
        for router in self.routers:
            router.offset = max(least_centre, edge + max(router.width / 2, -router.hosts_left))
            right = max(router.width / 2, router.hosts_left + router.hosts_width)
            edge = router.offset + right + ROUTER_GAP
        self.width = edge - ROUTER_GAP + PADDING

    @property
    def left(self) -> float:
        return self.x - self.width / 2

    @property
    def above(self) -> float:
        """How far the card reaches above its routers' centres."""
        return ROUTER_HEIGHT / 2 + LINE * len(self.heading) + PADDING

    @property
    def below(self) -> float:
        lines = max(len(router.hosts) for router in self.routers)
        return ROUTER_HEIGHT / 2 + (HOST_DROP + LINE * lines + 2 if lines else 0) + PADDING


@dataclass(frozen=True)
class Line:
    """From the provider or the exchange, where there is one."""

    kind: Kind
    start: Router
    end: Router
    label: str


def cards_and_lines(topology: Topology) -> tuple[list[Card], list[Line]]:
    cards = [*map(_as_card, topology.ases), *map(_exchange_card, topology.exchanges)]
    routers = {router.name: router for card in cards for router in card.routers}
    lines = []
    for link in topology.links:
        start, end = (routers[name] for name in sorted(link.ends, key=lambda name: name != link.provider))
        if start.card is not end.card:
            kind = Kind.TRANSIT if link.provider else Kind.PEERING
            lines.append(Line(kind, start, end, _label(link.rate, link.prepend)))
        elif link.rate:
            start.card.heading.append(f"{start.name}-{end.name} {rate_text(link.rate)}")
    for exchange in topology.exchanges:
        for member in exchange.members:
            label = _label(None, {member: exchange.prepend.get(member, 0)})
            lines.append(Line(Kind.EXCHANGE, routers[exchange.name], routers[member], label))
    return cards, lines


def rate_text(rate: int) -> str:
    unit, size = next(it for it in (("G", 10**9), ("M", 10**6), ("k", 10**3)) if rate >= it[1])
    return f"{rate / size:g} {unit}bit/s"


def _label(rate: int | None, prepend: dict[str, int]) -> str:
    words = [rate_text(rate)] if rate else []
    return "\n".join(words + [f"{router} prepends {times}" for router, times in prepend.items() if times])


def _as_card(system: AutonomousSystem) -> Card:
    notes = [
        system.bgp == "frr" and "FRR",
        system.engine,
        system.mode != "enforce" and system.mode,
        not system.advertise and "no key",
        system.replay and "replay",
        system.fpac and "FPAC",
        system.piskes and "PISKES",
    ]
    card = Card([f"AS {system.number}", *(note for note in notes if isinstance(note, str))], system.upgraded)
    for name in system.routers:
        hosts = [host for host, router in system.hosts.items() if router == name]
        hosts += [f"{box}:{host}" for host, box in system.nat.items() if box in hosts]
        # Many hosts fill a block about twice as wide as it is high.
        width = max([2 * math.isqrt(len(" ".join(hosts))) + 4, *map(len, hosts)])
        card.routers.append(Router(name, card, wrap(" ".join(hosts), width)))
    return card


def _exchange_card(exchange: Exchange) -> Card:
    heading = [f"AS {exchange.number}", "exchange", *([rate_text(exchange.rate)] if exchange.rate else [])]
    card = Card(heading, is_exchange=True)
    card.routers.append(Router(exchange.name, card, []))
    return card
