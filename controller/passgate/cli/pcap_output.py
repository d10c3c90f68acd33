"""The reports of `passgate pcap`, as text and as JSON."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from passgate.cli.reporting import print_counts
from passgate.dataplane.pcap.audit import Audit, Counts
from passgate.dataplane.pcap.explain import SENTENCES
from passgate.dataplane.pcap.run import Report, verdict_of

_COLUMNS = ("dropped", "demoted", "verified", "legacy")


def totals(report: Report) -> dict[str, Any]:
    found = {"packets": report.packets, "verdicts": report.verdicts, "reasons": report.reasons}
    return found | ({"wrong_checksums": report.wrong_checksums} if report.wrong_checksums else {})


def print_totals(report: Report) -> None:
    _print_counts("Verdicts", report.verdicts)
    _print_counts("Reasons", report.reasons)
    _print_checksums(report)


def print_details_as_json(report: Report, details: Iterable[dict[str, Any]]) -> None:
    """One object, written a packet at a time."""
    print(json.dumps(totals(report))[:-1] + ', "details": [', end="")
    for number, detail in enumerate(details):
        print(",\n" if number else "\n", json.dumps(detail), sep="", end="")
    print("\n]}")


def print_details(details: Iterable[dict[str, Any]]) -> None:
    for detail in details:
        line = f"#{detail['number']}"
        if detail["source"]:
            line += f" {detail['source']} > {detail['destination']}"
        if detail["direction"]:
            line += f", {detail['direction']}, origin {_as_text(detail['origin'])}"
        if detail["prefix"]:
            line += f" ({detail['prefix']})"
        if key := detail["key"]:
            name = "made up" if key["made_up"] else key["fingerprint"] or "not held"
            line += f", key {key['source_as']}>{key['verifier_as']}"
            line += f" parities {key['source_parity']}/{key['verifier_parity']} ({name})"
        print(f"{line}\n    {detail['verdict']}, {detail['reason']}: {detail['explanation']}")


def audit_json(report: Report, audit: Audit) -> str:
    sources = [
        {
            "origin": source.origin,
            **vars(source.counts),
            "prefixes": [{"prefix": prefix, **vars(counts)} for prefix, counts in source.prefixes.items()],
        }
        for source in audit.sources
    ]
    directions = {name: asdict(counts) for name, counts in audit.directions.items()}
    return json.dumps(
        totals(report)
        | {"assumed_stamps": audit.assumed_stamps, "directions": directions, "sources": sources}
    )


def print_audit(report: Report, audit: Audit, top: int) -> None:
    _print_counts("Verdicts", report.verdicts)
    reasons = {name: count for name, count in report.reasons.items() if name != "checksum_mended"}
    groups = {name.capitalize(): counts.reasons for name, counts in audit.directions.items()}
    groups["Skipped"] = {name: count for name, count in reasons.items() if verdict_of(name) == "skipped"}
    for title, counts in groups.items():
        if counts:
            print(title)
        for reason, count in counts.items():
            print(f"  {reason:<22}{count:>9}  {verdict_of(reason)}: {SENTENCES.get(reason, '')}")
    if audit.sources:
        _print_sources(audit, top)
    _print_checksums(report)
    if audit.assumed_stamps:
        print(
            f"{audit.assumed_stamps} packets from upgraded ASes are assumed to be genuine, and so stamped. "
            "--as-captured shows their fate if forged."
        )
    if "own_source" in reasons:
        print("If the own_source packets are honest, name their subnets with --link or --customer.")


def _print_sources(audit: Audit, top: int) -> None:
    rows: list[tuple[str, Counts | None]] = []
    for source in audit.sources[:top]:
        rows.append((f"  {_as_text(source.origin)}", source.counts))
        prefixes = list(source.prefixes.items())
        rows += [(f"    {prefix or 'no route'}", counts) for prefix, counts in prefixes[:top]]
        if prefixes[top:]:
            rows.append((f"    and {len(prefixes) - top} more", None))
    if audit.sources[top:]:
        rows.append((f"  and {len(audit.sources) - top} more", None))
    width = max(23, *(len(label) for label, _ in rows))
    print("Inbound, by source".ljust(width), *(f"{title:>9}" for title in _COLUMNS))
    for label, counts in rows:
        cells = [f"{counts.verdicts.get(verdict, 0):>9}" for verdict in _COLUMNS] if counts else []
        print(" ".join([label.ljust(width), *cells]).rstrip())


def _print_counts(title: str, counts: dict[str, int]) -> None:
    print(title)
    print_counts(counts)


def _print_checksums(report: Report) -> None:
    if wrong := report.wrong_checksums:
        mended = report.reasons.get("checksum_mended", 0)
        print(f"Wrong IPv4 checksums: {wrong} ({mended} mended, {wrong - mended} left in skipped packets)")


def _as_text(asn: int | None) -> str:
    return f"AS {asn}" if asn else "none"
