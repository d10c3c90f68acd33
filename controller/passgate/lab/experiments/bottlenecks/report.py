"""The experiment's rows, its terminal table, and the rest of results.json."""

from dataclasses import asdict
from typing import Any

import numpy as np

from passgate.analysis.bottlenecks.exposure import INBOUND, OUTBOUND
from passgate.analysis.bottlenecks.paths import NOTHING
from passgate.lab.experiments.bottlenecks.measure import Findings
from passgate.lab.results import Summary

COLUMNS = (
    *("rank", "from", "to", "from_as", "to_as", "routes", "share", "covered_share", "location"),
    *("inbound_routers", "outbound_routers", "routers_so_far"),
)
_SHOWN_LINKS = 10
_LISTED_ROUTERS = 100


def rows(found: Findings) -> list[dict[str, Any]]:
    paths, floods = found.paths, found.exposure.floods
    each = floods.sum(axis=1)
    so_far = np.logical_or.accumulate(floods.any(axis=0), axis=1).sum(axis=0)
    return [
        {
            "rank": rank + 1,
            "from": paths.names[link.tail],
            "to": paths.names[link.head],
            "from_as": int(paths.owners[link.tail]) or None,
            "to_as": int(paths.owners[link.head]) or None,
            "routes": link.routes,
            "share": round(link.routes / paths.routes, 4),
            "covered_share": round(link.covered / paths.routes, 4),
            "location": round(link.location, 3),
            "inbound_routers": int(each[INBOUND, rank]),
            "outbound_routers": int(each[OUTBOUND, rank]),
            "routers_so_far": int(so_far[rank]),
        }
        for rank, link in enumerate(found.bottlenecks.links)
    ]


def measurements(found: Findings) -> dict[str, Any]:
    paths, plan = found.paths, found.plan
    reach = found.exposure.floods.any(axis=0).sum(axis=1)
    worst = np.argsort(-reach, kind="stable")[: min(_LISTED_ROUTERS, np.count_nonzero(reach))]
    return {
        "target": found.target,
        "router": "interface" if found.traced else "AS",
        "routes": paths.routes,
        "links": found.bottlenecks.all_links,
        "routers_seen": len(np.setdiff1d(np.union1d(paths.inbound, paths.outbound), NOTHING)),
        "exposure": asdict(plan.left[0]),
        "deployments": [
            {"as": asn, **asdict(left)} for asn, left in zip(plan.ases, plan.left[1:], strict=True)
        ],
        "most_closable": plan.best_possible,
        "unclosable": plan.unclosable,
        "needed_outbound": plan.needed_outbound,
        "target_alone": asdict(found.target_alone),
        "worst_routers": [
            {"router": paths.names[each], "as": int(paths.owners[each]) or None, "links": int(reach[each])}
            for each in worst
        ],
    }


def summaries(found: Findings) -> list[Summary]:
    unit = "routers" if found.traced else "ASes"
    links = [
        [row["from"], row["to"], f"{row['share']:.1%}", f"{row['covered_share']:.1%}"]
        + [str(row[key]) for key in ("inbound_routers", "outbound_routers")]
        for row in rows(found)[:_SHOWN_LINKS]
    ]
    names = ["none", *(f"+ AS{asn}" for asn in found.plan.ases), "the target alone"]
    steps = [
        [name, *map(str, asdict(left).values())]
        for name, left in zip(names, [*found.plan.left, found.target_alone], strict=True)
    ]
    needed = found.plan.needed_outbound
    reflection = f"\nDeployments that it takes to end outbound replay: at least {needed}" if needed else ""
    return [
        Summary(
            f"The busiest links, and the {unit} that could flood each by replay",
            ["From", "To", "Routes", "So far", "Inbound", "Outbound"],
            links,
        ),
        Summary(
            f"Where to suppress replays: the openings left, and the {unit} left able.{reflection}",
            ["Deployment", "Openings in", "Openings out", "Able", "Able in", "Able out"],
            steps,
        ),
    ]
