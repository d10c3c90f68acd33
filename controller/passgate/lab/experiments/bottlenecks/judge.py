"""What the paper found for its regions, and what a defender hopes for, put to this target."""

import numpy as np

from passgate.analysis.bottlenecks.paths import UNKNOWN
from passgate.lab.experiments.bottlenecks.measure import Findings
from passgate.lab.results import Claim, claim


def checks(found: Findings) -> list[Claim]:
    """A topology hides nothing, but traceroutes and a route file may show too little."""
    if not found.traced:
        return []
    paths = found.paths
    linked = len(np.unique(paths.route[paths.persistent.any(axis=1)])) / paths.routes
    return [
        claim(
            "share of the routers that the route file maps",
            float(np.mean(paths.owners != UNKNOWN)),
            ">=",
            0.5,
        ),
        claim("share of the routes that show a persistent link", linked, ">=", 0.5),
    ]


def claims(found: Findings) -> list[Claim]:
    links, plan = found.bottlenecks.links, found.plan
    before, after = plan.left[0], plan.left[-1]
    covered = links[-1].covered / found.paths.routes
    made = [
        claim(f"share of the routes on the {len(links)} busiest links", covered, ">=", 0.5),
        claim("routers that could flood one, per link", before.routers / len(links), ">=", 1),
    ]
    chosen = f"that {len(plan.ases)} deployments"
    if before.openings:
        closed = 1 - after.openings / before.openings
        made.append(claim(f"share of the openings {chosen} close", closed, ">=", 0.5))
    if before.inbound_routers:
        stopped = 1 - after.inbound_routers / before.inbound_routers
        made.append(claim(f"share of the inbound replayers {chosen} stop", stopped, ">=", 0.5))
    return made
