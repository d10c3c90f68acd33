"""Gives each card its row: providers above their customers, and exchanges above their members."""

import math
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from passgate.lab.drawing.graph import Card, Kind, Line

_NEVER_WRAPPED = 12


def assign_rows(cards: list[Card], lines: list[Line]) -> list[list[Card]]:
    """Cards that are linked start out near one another in their rows."""
    linked: dict[Kind, dict[Card, list[Card]]] = {kind: defaultdict(list) for kind in Kind}
    for line in lines:
        linked[line.kind][line.start.card].append(line.end.card)
        if line.kind is Kind.PEERING:
            linked[line.kind][line.end.card].append(line.start.card)
    levels = _levels([it for it in cards if not it.is_exchange], linked[Kind.TRANSIT], linked[Kind.PEERING])
    for exchange, members in linked[Kind.EXCHANGE].items():
        levels[exchange] = min(levels[member] for member in members) - 0.5

    tiers = defaultdict(list)
    for card in _depth_first(cards, lines, levels):
        tiers[levels[card]].append(card)
    # A tier of hundreds of stubs would make a ribbon. Dealt out by turns, siblings end up above one another.
    capacity = max(_NEVER_WRAPPED, 1.3 * math.sqrt(len(cards)))
    rows = []
    for _, tier in sorted(tiers.items()):
        count = math.ceil(len(tier) / capacity)
        rows += [tier[first::count] for first in range(count)]
    for number, row in enumerate(rows):
        for card in row:
            card.row = number
    return rows


def _levels(
    cards: list[Card], customers: dict[Card, list[Card]], peers: dict[Card, list[Card]]
) -> dict[Card, float]:
    providers: dict[Card, list[Card]] = {card: [] for card in cards}
    for card in cards:
        for customer in dict.fromkeys(customers[card]):
            providers[customer].append(card)
    levels: dict[Card, float] = {}
    for card in _providers_first(providers):
        levels[card] = max((levels[provider] + 1 for provider in providers[card]), default=0)
    # An AS without a provider need not be at the top: it sinks as far as its customers and peers let it.
    for card in cards:
        if not providers[card]:
            limits = [levels[it] - 1 for it in customers[card]] + [levels[it] for it in peers[card]]
            levels[card] = max(0, min(limits, default=0))
    return levels


def _providers_first(providers: dict[Card, list[Card]]) -> list[Card]:
    """Takes one link out of each circle of providers. That link will point upwards."""
    while True:
        try:
            return list(TopologicalSorter(providers).static_order())
        except CycleError as error:
            provider, customer = error.args[1][-2:]
            providers[customer].remove(provider)


def _depth_first(cards: list[Card], lines: list[Line], levels: dict[Card, float]) -> list[Card]:
    neighbours: dict[Card, list[Card]] = {card: [] for card in cards}
    for line in lines:
        neighbours[line.start.card].append(line.end.card)
        neighbours[line.end.card].append(line.start.card)

    def beside(card: Card) -> int:
        return sum(levels[other] == levels[card] for other in neighbours[card])

    # From the end of a chain of peers, so that it is drawn as a chain. The last on the stack comes first.
    stack = sorted(cards, key=lambda card: (levels[card], beside(card)))[::-1]
    order: dict[Card, None] = {}
    while stack:
        if (card := stack.pop()) not in order:
            order[card] = None
            onward = [other for other in neighbours[card] if levels[other] >= levels[card]]
            stack += sorted(onward, key=lambda other: -levels[other])[::-1]
    return list(order)
