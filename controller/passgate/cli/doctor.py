"""`passgate doctor`: what this machine lacks, and how to mend each thing."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from passgate.bundle import BUNDLE, CONFIGS, TOPOLOGIES, build_command

if TYPE_CHECKING:
    from passgate.lab.machine import Finding


def doctor(
    interfaces: Annotated[
        list[str] | None,
        typer.Argument(metavar="[INTERFACE]...", help="Ports of a real router, to check their offloads."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Check engines, tools, privileges and offloads. Exits 1 if something required is missing.

    Example: passgate doctor eth1 eth2
    """
    from passgate.lab import machine

    findings = [
        _bundle(),
        *_engines(),
        *_p4_tools(),
        *machine.lab_findings(),
        *_link_layer(),
        *(finding for name in interfaces or [] for finding in machine.port_findings(name)),
    ]
    healthy = all(finding.ok for finding in findings if finding.required)
    if as_json:
        print(
            json.dumps({"version": 1, "ok": healthy, "checks": [asdict(each) for each in findings]}, indent=2)
        )
    else:
        for finding in findings:
            state = "ok" if finding.ok else "FAILED" if finding.required else "optional"
            print(f"{state:<9} {finding.name:<18} {finding.detail}")
            if finding.fix:
                print(f"{'':<28} {finding.fix}")
    raise typer.Exit(0 if healthy else 1)


def _bundle() -> "Finding":
    from passgate.lab.machine import Finding

    if all(folder.is_dir() for folder in (CONFIGS, TOPOLOGIES)):
        return Finding("bundle", True, str(BUNDLE))
    return Finding("bundle", False, f"no configs or topologies in {BUNDLE}", f"run: {build_command()}")


def _engines() -> Iterator["Finding"]:
    from passgate.dataplane.engines import ENGINE_NAMES, MissingEngineError, find_engine
    from passgate.errors import UserError
    from passgate.lab.machine import Finding

    for name in ENGINE_NAMES:
        try:
            engine = find_engine(name)
            yield Finding(
                f"{name} engine", True, f"{engine.version()} at {engine.binary}", None, name == "builtin"
            )
        except UserError as error:
            # These messages read "what is wrong: what to do". An engine that is there but broken is a fault.
            problem, _, fix = str(error).partition(": ")
            yield Finding(
                f"{name} engine", False, problem, fix or None, not isinstance(error, MissingEngineError)
            )


def _link_layer() -> Iterator["Finding"]:
    """None of these is required: a border router does without them."""
    from passgate.errors import UserError
    from passgate.lab.machine import UNSHARE, Finding
    from passgate.lan.cll import needs

    uses = {"dnsmasq": "LAN labs", "udhcpc": "LAN labs", "iperf3": "the benchmark cll"}
    for name, use in uses.items():
        path = needs.find(name)
        fix = None if path else f"for {use}, run: apt-get install {needs.PACKAGES[name]}"
        yield Finding(name, bool(path), path or "not found", fix, required=False)
    if nft := needs.find("nft"):
        rule = 'table netdev t { chain c { type filter hook ingress device "lo" priority 0; }; }'
        try:
            needs.run(*UNSHARE, nft, rule)
            yield Finding("ingress filter", True, "tried", required=False)
        except UserError as error:
            fix = "CLL hosts need root, and a kernel with CONFIG_NF_TABLES_NETDEV"
            yield Finding("ingress filter", False, str(error).partition("failed: ")[2], fix, required=False)


def _p4_tools() -> Iterator["Finding"]:
    from passgate.dataplane.engines import MissingEngineError
    from passgate.dataplane.p4 import tools
    from passgate.errors import UserError
    from passgate.lab.machine import Finding

    for name, find in (("bmv2 engine", tools.find_bmv2), ("p4c", tools.find_p4c)):
        try:
            tool = find()
            yield Finding(name, True, f"{tools.version(tool)} at {tool}", required=False)
        except UserError as error:
            problem, _, fix = str(error).partition("; ")
            yield Finding(name, False, problem, fix or None, not isinstance(error, MissingEngineError))
