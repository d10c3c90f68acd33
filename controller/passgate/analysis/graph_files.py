"""Reads the AS graph of a file of either kind: CAIDA's relationships, or an MRT dump."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from passgate.analysis.as_graph import AsGraph
from passgate.analysis.as_paths import SeenPaths, infer_relationships
from passgate.analysis.as_rel import read_as_rel
from passgate.inputs import open_input
from passgate.routefiles.mrt import is_mrt


@dataclass
class GraphFile:
    name: str
    format: str
    graph: AsGraph
    skipped: Counter[str]  # by reason
    truncated: bool

    def facts(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "ases": len(self.graph.ases),
            "provider_links": sum(map(len, self.graph.customers.values())),
            "peer_links": sum(map(len, self.graph.peers.values())) // 2,
            "skipped": dict(sorted(self.skipped.items())),
            "truncated": self.truncated,
        }

    def warnings(self) -> list[str]:
        found = [f"{self.name} is truncated; used what comes before the cut"] if self.truncated else []
        if self.skipped:
            reasons = ", ".join(f"{count} as {reason}" for reason, count in self.skipped.most_common())
            found.append(f"{self.name}: skipped {reasons}")
        return found


def read_graph(path: Path) -> GraphFile:
    """The content tells the kind. The file is opened twice, so it cannot be a pipe."""
    with open_input(path) as source:
        if is_mrt(source):
            seen = SeenPaths(source)
            return GraphFile(seen.name, "mrt", infer_relationships(seen.paths), +seen.skipped, seen.truncated)
    read = read_as_rel(path)
    return GraphFile(read.name, "as-rel", read.graph, read.skipped, read.truncated)
