"""Measures the P4 pipeline's packets per second on bmv2, beside a pipeline that does nothing.

The switch reads a capture from a pipe as fast as it can, and the clock stops when it has counted every packet
under the expected reason. One thread runs the whole of ingress, so its CPU time for each packet is given too:
other load on the machine changes that far less.
"""

import argparse
import io
import json
import os
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from finsy import P4TableEntry
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from passgate.dataplane import tables
from passgate.dataplane.p4 import entries, fpac
from passgate.dataplane.p4.settings import Port, Replay, Role, Router
from passgate.dataplane.p4.switch import private_switch
from passgate.dataplane.p4.tools import Pipeline, compiled, find_bmv2, version
from passgate.dataplane.pcap.links import ETHERNET
from passgate.dataplane.pcap.reader import Record
from passgate.dataplane.pcap.writer import write_pcap
from passgate.errors import UserError
from passgate.wire import model
from passgate.wire.keys import Key
from passgate.wire.reservation import Reservation

SOURCE, LEGACY, DESTINATION = 64500, 64501, 64502
SENDERS, RECEIVERS = ("10.1.0.0/16", "2001:db8:1::/48"), ("10.2.0.0/16", "2001:db8:2::/48")
KEY = Key(bytes(range(16)))
PCAP_HEADER_BYTES = 24
PATIENCE_SECONDS = 120


class Case(NamedTuple):
    name: str
    pipeline: Pipeline
    entries: list[P4TableEntry]
    frames: list[bytes]
    reason: str


class Run(NamedTuple):
    packets_per_second: float
    cpu_microseconds: float  # for each packet, in the busiest thread


def host_frame(family: int) -> bytes:
    ip = IP(src="10.1.0.1", dst="10.2.0.1") if family == 4 else IPv6(src="2001:db8:1::1", dst="2001:db8:2::1")
    return bytes(Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / ip / UDP() / bytes(100))


def stamped(family: int, count: int, *, sequence: bool = False) -> list[bytes]:
    routes = {ip_network(prefix): model.Route((SOURCE,)) for prefix in SENDERS}
    routes |= {ip_network(prefix): model.Route((DESTINATION,)) for prefix in RECEIVERS}
    peers = {DESTINATION: model.Peer(stamp_keys={0: KEY})}
    state, frame = model.State(SOURCE, model.RouteTable(routes), peers, sequence=sequence), host_frame(family)
    # The numbers run ahead of the switch's clock, so none is stale however slow the switch is.
    return [model.stamp(frame, state, now=n * 10**9).emitted[0][1] for n in range(count)]


def port_entries(role: Role, origin: int = SOURCE) -> list[P4TableEntry]:
    routes = [tables.Route(tables.Prefix.parse(prefix), (origin,)) for prefix in SENDERS]
    routes += [tables.Route(tables.Prefix.parse(prefix), ()) for prefix in RECEIVERS]
    return [
        *entries.router_entries(
            Router(DESTINATION), [Port(0, role, 1, exempts_control=True, neighbor=SOURCE)]
        ),
        *(each for route in routes for each in entries.route_entries(route, DESTINATION)),
        *entries.peer_entries(tables.Peer(SOURCE, verify={(0, 0): KEY}, confirmed=True)),
    ]


def fpac_case(pipeline: Pipeline, count: int) -> Case:
    source, destination = ip_network(SENDERS[0]), ip_network(RECEIVERS[0])
    sender = model.FpacState([model.Reservation(source, 1, destination, 10**9, secrets={0: KEY}, send=0)])
    frame = host_frame(4)
    frames = [model.fpac_stamp(frame, sender).emitted[0][1] for _ in range(count)]
    reserved = [Reservation(source, 1, destination, 10**9, 10**8, secrets=(KEY, None))]
    told = port_entries("fpac") + fpac.reservation_entries(reserved, fpac.place(reserved))
    return Case("FPAC, IPv4", pipeline, told, frames, "fpac_ok")


def cases(count: int) -> Iterator[Case]:
    pipeline, nothing = compiled(), compiled(Path(__file__).with_name("nothing.p4"))
    verify, plain = port_entries("verify"), [host_frame(4)] * count
    yield Case("do-nothing pipeline", nothing, [], plain * 50, "untouched")
    yield Case("legacy traffic, no MAC", pipeline, port_entries("verify", LEGACY), plain * 4, "legacy_source")
    yield Case("Passport, IPv4", pipeline, verify, stamped(4, count), "destination_ok")
    yield Case("Passport, IPv6", pipeline, verify, stamped(6, count), "destination_ok")
    suppress, numbered = [*verify, entries.replay_entry(Replay(KEY))], stamped(4, count, sequence=True)
    yield Case("Passport and replay, IPv4", pipeline, suppress, numbered, "destination_ok")
    yield fpac_case(pipeline, count)


def capture(frames: list[bytes]) -> bytes:
    stream = io.BytesIO()
    write_pcap(stream, ETHERNET, (Record(0, ETHERNET, frame) for frame in frames))
    return stream.getvalue()


def thread_nanoseconds() -> Counter[Path]:
    """The CPU time of each thread of the switch, which is this process's only child."""
    (child,) = Path("/proc/thread-self/children").read_text().split()
    times: Counter[Path] = Counter()
    for thread in Path(f"/proc/{child}/task").iterdir():
        with suppress(OSError):  # gRPC's threads come and go
            times[thread] = int((thread / "schedstat").read_text().split()[0])
    return times


def measure(case: Case) -> Run:
    data = capture(case.frames)
    with TemporaryDirectory() as scratch:
        os.mkfifo(source := Path(scratch, "0_in.pcap"))
        Path(scratch, "1_in.pcap").write_bytes(capture([]))
        # Opened to read as well, so that this does not wait for the switch.
        with os.fdopen(os.open(source, os.O_RDWR), "wb") as pipe:
            pipe.write(data[:PCAP_HEADER_BYTES])
            pipe.flush()
            with private_switch(case.pipeline, {port: f"{scratch}/{port}" for port in (0, 1)}) as client:
                client.put(case.entries)
                before, start = thread_nanoseconds(), time.perf_counter()
                pipe.write(data[PCAP_HEADER_BYTES:])
                pipe.close()
                while (counted := client.reasons(0))[case.reason] < len(case.frames):
                    if time.perf_counter() - start > PATIENCE_SECONDS:
                        raise UserError(
                            f"{case.name}: expected only {case.reason}, but counted {dict(counted)}"
                        )
                    time.sleep(0.03)
                seconds, busiest = time.perf_counter() - start, max((thread_nanoseconds() - before).values())
                return Run(len(case.frames) / seconds, busiest / 1000 / len(case.frames))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Example: python bench/p4_rate.py --runs 5")
    parser.add_argument("--packets", type=int, default=2000, help="with a MAC, in each run")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    try:
        bmv2 = version(find_bmv2())
        results = {it.name: [measure(it) for _ in range(options.runs)] for it in cases(options.packets)}
    except UserError as error:
        print(f"passgate: {error}", file=sys.stderr)
        sys.exit(2)
    if options.json:
        rows = {name: [run._asdict() for run in runs] for name, runs in results.items()}
        print(json.dumps({"bmv2": bmv2, "load": os.getloadavg()[0], "runs": rows}))
        return
    print(f"bmv2 {bmv2}, medians of {options.runs} runs, load average {os.getloadavg()[0]:.1f}")
    for name, runs in results.items():
        rate, cpu = (statistics.median(column) for column in zip(*runs, strict=True))
        print(f"  {name:<28}{rate:>9,.0f} packets/s{cpu:>9.1f} µs of CPU each")


if __name__ == "__main__":
    main()
