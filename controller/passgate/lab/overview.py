"""A running lab's state, as `passgate lab status` shows it."""

from collections import Counter
from contextlib import suppress
from typing import Any

from passgate.errors import UserError
from passgate.lab.lab import Lab
from passgate.lab.layout import Node
from passgate.lab.readiness import missing
from passgate.lab.render.click import judging_elements

VERSION = 1
REPLAY_DROPS = ("replay_duplicate", "replay_stale")


def overview(lab: Lab) -> dict[str, Any]:
    gaps = list(missing(lab))
    services = lab.services()
    return {
        "version": VERSION,
        "name": lab.name,
        "directory": str(lab.directory.path),
        "ready": not gaps,
        "missing": gaps,
        "nodes": {
            node.name: {
                "as": node.domain.number,
                "role": "router" if node.is_router else "host",
                "addresses": [str(address) for address in node.addresses],
                "links": {port.far.node.name: [str(own) for own in port.addresses] for port in node.ports},
                "services": {
                    each.name: each.exit_status is None for each in services if each.node == node.name
                },
                **(_data_plane(lab, node) if node.upgraded else {}),
            }
            for node in lab.layout.nodes.values()
        },
    }


def _data_plane(lab: Lab, router: Node) -> dict[str, Any]:
    """Leaves out what a stopped engine or controller cannot tell."""
    found: dict[str, Any] = {"engine": lab.plan.engines[router.name]}
    with suppress(UserError):
        found["keys"] = int(lab.read_handler(router.name, "passport.peer_count"))
        for by in ("verdicts", "reasons"):
            counts = (Counter(lab.counters(router.name, element, by)) for element in judging_elements(router))
            found[by] = dict(sum(counts, Counter()))
        if router.domain.spec.replay:
            found["replay_drops"] = {reason: found["reasons"].get(reason, 0) for reason in REPLAY_DROPS}
    if router.domain.spec.fpac:
        with suppress(UserError):
            reservations = lab.controller_status(router.name).reservations
            found["reservations"] = [reservation.model_dump(mode="json") for reservation in reservations]
    return found
