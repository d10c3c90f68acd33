"""The paths that a topology's routing gives."""

from collections.abc import Sequence

import numpy as np

from passgate.analysis.as_arrays import AsArrays, Ints
from passgate.analysis.bottlenecks.paths import MOST_PATHS, NOTHING, Paths, stacked
from passgate.analysis.routing import NO_ROUTE, Routing, tree_to
from passgate.analysis.sweep import Sweeper
from passgate.errors import UserError

_TREES_PER_TASK = 32


def region(topology: AsArrays, size: int) -> list[int]:
    """The AS numbers of the provider that comes nearest to this size with its customers, and of those."""
    customers = topology.customers
    provider = np.argmin(np.where(customers.degrees, np.abs(customers.degrees + 1 - size), np.inf))
    members = np.append(customers.links_of(np.array([provider]))[1], provider)
    return sorted(topology.asns[members].tolist())


def paths_on(
    topology: AsArrays, routing: Routing, target: Sequence[int], most_vantages: int, sweep: Sweeper
) -> tuple[Paths, int]:
    """Also the number of vantage points: all ASes outside the target, or a sample where they are too many."""
    if absent := np.setdiff1d(target, topology.asns).tolist():
        raise UserError(f"the topology has no AS {', '.join(map(str, absent[:10]))}")
    targets = np.unique(np.searchsorted(topology.asns, target))
    vantages = np.setdiff1d(np.arange(len(topology)), targets)
    if not len(vantages):
        raise UserError("the target is the whole topology, so no route leads into it")
    if len(vantages) > most_vantages:
        vantages = np.sort(np.random.default_rng(sweep.seed).choice(vantages, most_vantages, replace=False))
    if len(targets) * len(vantages) > MOST_PATHS:
        raise UserError(
            f"{len(targets)} targets and {len(vantages)} vantage points give over {MOST_PATHS} routes: "
            "lower `vantages` in the scenario"
        )

    def between(name: str, sources: Ints, destinations: Ints) -> Ints:
        starts = range(0, len(destinations), _TREES_PER_TASK)
        tasks = [destinations[start : start + _TREES_PER_TASK].tolist() for start in starts]
        results = sweep.map(name, _paths_to, (topology, routing, sources), tasks)
        return stacked([result["paths"] for result in results])

    inbound = between("Routes into the target", vantages, targets)
    outbound = between("Routes out of the target", targets, vantages)
    outbound = outbound.reshape(len(vantages), len(targets), -1).swapaxes(0, 1).reshape(len(inbound), -1)
    ends = np.column_stack([np.tile(vantages, len(targets)), np.repeat(targets, len(vantages))])
    if not (routed := inbound[:, 0] != NOTHING).any():
        raise UserError(f"no {routing} route leads into the target")
    inbound, rows = inbound[routed], np.arange(routed.sum())
    names = [f"AS{asn}" for asn in topology.asns.tolist()]
    linked, ends = inbound[:, 1:] != NOTHING, topology.asns[ends[routed]]
    return Paths(names, topology.asns, inbound, linked, rows, ends, outbound[routed], rows), len(vantages)


def _paths_to(
    shared: tuple[AsArrays, Routing, Ints], destinations: list[int], _: np.random.Generator
) -> dict[str, Ints]:
    """For each destination in turn, a row for each source."""
    topology, routing, sources = shared
    blocks = []
    for destination in destinations:
        tree = tree_to(topology, destination, routing)
        hops, at = tree.hops[sources], sources
        block = np.full((len(sources), hops.max() + 1), NOTHING)
        for step in range(block.shape[1]):
            block[:, step] = np.where((hops != NO_ROUTE) & (step <= hops), at, NOTHING)
            at = tree.next_hop[at]
        blocks.append(block)
    return {"paths": stacked(blocks).astype(np.int32)}
