"""All that the model needs to know about a topology and its routes, whatever is deployed."""

from functools import cached_property

import numpy as np

from passgate.analysis.adoption.forest import Forest
from passgate.analysis.adoption.leaks import Leaks, last_hops
from passgate.analysis.adoption.sample import Sample
from passgate.analysis.as_arrays import AsArrays, Floats, Ints
from passgate.analysis.routing import Routing, tree_to

# SAVE's table at an AS takes a routing tree of its own. A sample works it out only at ASes that carry this
# share of a destination's routes, and takes the others to stop everything from off the source's path.
SAMPLED_LEAST_SHARE = 0.005


class Routes:
    """The routes to every destination, or to a sample of them."""

    def __init__(
        self, topology: AsArrays, routing: Routing, traffic: Floats, sample: Sample | None = None
    ) -> None:
        self.topology, self._routing = topology, routing
        self._least_share = 0.0 if sample is None else SAMPLED_LEAST_SHARE
        destinations = range(len(topology)) if sample is None else sample.destinations.tolist()
        self._trees = [tree_to(topology, it, routing) for it in destinations]
        self.forest = Forest(self._trees)

        weights = self.forest.routed * (traffic if sample is None else self._stands_for(sample, traffic))
        totals = weights.sum(axis=1) + traffic
        # Each source's weights: of the other ASes that it can reach, and of itself as a destination.
        self.abroad: Floats = weights / totals[:, None]
        self.at_home: Floats = traffic / totals

    def _stands_for(self, sample: Sample, traffic: Floats) -> Floats:
        """A destination on an island stands for that island at most, or it would swamp its few sources."""
        island: Floats = np.einsum("s,sd->d", traffic, self.forest.routed) + traffic[sample.destinations]
        return np.minimum(sample.traffic, island)

    @cached_property
    def leaks(self) -> Leaks:
        known: dict[int, Ints] = {}

        def entries(checker: int) -> Ints:
            if checker not in known:
                known[checker] = last_hops(tree_to(self.topology, checker, self._routing))
            return known[checker]

        return Leaks(self.forest, self._trees, entries, self._least_share)
