"""The name, help text and labels of every metric."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from passgate.control.piskes.status import KeyServerStatus
from passgate.control.status import Phase, ReservationState, Status
from passgate.dataplane.counters import Counters, PeerCounts, ReplayGauges
from passgate.dataplane.interface import EffectiveMode, Lease, ModeState
from passgate.wire.verdicts import MODES

# The values of its labels, and then its number.
Sample = tuple[*tuple[str, ...], float]


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    text: str,
    samples: Iterable[Sample] | float,
    labels: str = "",
) -> Metric:
    family = kind(f"passgate_{name}", text, labels=labels.split())
    for sample in samples if isinstance(samples, Iterable) else [(samples,)]:
        family.add_metric(sample[:-1], float(sample[-1]))
    return family


_counter = partial(_family, CounterMetricFamily)
_gauge = partial(_family, GaugeMetricFamily)


def _one_of(name: str, text: str, label: str, states: Iterable[str], present: str) -> Metric:
    return _gauge(name, text, ((state, state == present) for state in states), label)


def of_endpoint(asn: int, version: str, answered: Mapping[str, bool]) -> Iterator[Metric]:
    yield _gauge("info", "Which router this is.", [(str(asn), version, 1)], "asn version")
    yield _gauge("source_up", "Whether this source of metrics answered.", answered.items(), "source")


def of_mode(state: ModeState) -> Iterator[Metric]:
    yield _one_of("mode", "The mode that is set.", "mode", MODES, state.mode)
    meaning = "The mode that packets meet: `lapsed` is `enforce` with a lapsed lease."
    yield _one_of("effective_mode", meaning, "mode", get_args(EffectiveMode), state.effective)
    yield _one_of("lease", "The controller's lease on enforcement.", "state", get_args(Lease), state.lease)


def of_counters(counters: Counters) -> Iterator[Metric]:
    steps = [(_port_and_rest(name), step) for name, step in counters.steps.items()]
    queues = [(_port_and_rest(name), queue) for name, queue in counters.queues.items()]
    yield _counter(
        "packets",
        "Packets that met a step.",
        ((*at, *judged, count) for at, step in steps for judged, count in step.tally.items()),
        "port step verdict reason",
    )
    yield _counter(
        "spared_packets",
        "Packets that only the mode kept from being dropped.",
        ((*at, reason, count) for at, step in steps for reason, count in step.spared.items()),
        "port step reason",
    )
    yield _counter(
        "made_packets",
        "Fragments and ICMP errors that a step added.",
        ((*at, step.made) for at, step in steps if step.made),
        "port step",
    )
    drops, lengths = [(*at, it.drops) for at, it in queues], [(*at, it.length) for at, it in queues]
    yield _counter("queue_drops", "Packets that found a queue full.", drops, "port queue")
    yield _gauge("queue_length", "Packets that wait in a queue.", lengths, "port queue")
    yield _counter(
        "device_packets",
        "Frames of an interface that were received, missed, sent, or failed to be sent.",
        ((name, *count) for name, device in counters.devices.items() for count in asdict(device).items()),
        "device event",
    )
    if counters.replay:
        yield from _of_replay(counters.replay)


def _of_replay(replay: ReplayGauges) -> Iterator[Metric]:
    yield _counter("replay_checked", "Packets checked for being replays.", replay.checked)
    yield _counter("replay_overloads", "Turns in which the load passed 1.", replay.overloads)
    yield _gauge("replay_fill_ratio", "The share of bits set in the fullest filter.", replay.fill)
    yield _gauge("replay_load_ratio", "Traffic over what the filters were planned for.", replay.load)
    yield _gauge("replay_sources", "Sequence windows in use.", replay.sources)


def of_ases(series: Mapping[str, PeerCounts]) -> Iterator[Metric]:
    yield _counter(
        "as_packets",
        "Packets in the name of an upgraded AS.",
        ((asn, *count) for asn, counts in series.items() for count in counts._asdict().items()),
        "asn result",
    )


def of_status(status: Status) -> Iterator[Metric]:
    bgp, dataplane = status.bgp.model_dump(), status.dataplane.model_dump(exclude={"error"})
    states = Counter(reservation.state for reservation in status.reservations)
    yield _gauge("ready", "Whether the data plane has all that BGP has delivered.", status.ready)
    yield _gauge("bgp", "Whether the session with the BGP daemon has got this far.", bgp.items(), "stage")
    yield _gauge("dataplane", "Whether programming has got this far.", dataplane.items(), "stage")
    yield _gauge("routes", "Routes, our own prefixes included.", status.route_count)
    yield _gauge("peers", "ASes whose keys we hold.", status.peer_count or 0)
    yield _gauge("failing_peers", "ASes whose stamps keep failing.", len(status.failing))
    yield _gauge("key_serial", "The serial of our newest value.", status.identity.serial)
    yield _gauge("key_parity", "The parity of our newest value.", status.identity.parity)
    yield _gauge("stamp_parity", "The parity that we stamp with.", status.stamp_parity)
    if rekey := status.rekey:
        yield _gauge("key_age_seconds", "The age of our newest value.", rekey.age_seconds)
        yield _one_of("rekey_phase", "How far re-keying has got.", "phase", get_args(Phase), rekey.phase)
    reservations = ((state, states[state]) for state in get_args(ReservationState))
    yield _gauge("reservations", "FPAC reservations.", reservations, "state")
    yield _counter("controller_events", "The controller's counters.", status.counters.items(), "event")
    if status.piskes:
        yield from of_key_server(status.piskes)


def of_key_server(status: KeyServerStatus) -> Iterator[Metric]:
    certificates = [("in_force", status.certificates), ("lapsed", status.certificates_lapsed)]
    engines = ((it.socket, it.element, it.supplied) for it in status.engines)
    yield _counter("piskes_events", "The key server's counters.", status.counters.items(), "event")
    yield _gauge("piskes_problems", "Problems that `passgate piskes status` names.", len(status.problems))
    yield _gauge("piskes_certificate_expiry_seconds", "When ours expires.", status.certificate_expires)
    yield _gauge("piskes_certificates", "ASes with a certificate.", certificates, "state")
    yield _gauge("piskes_first_level_keys", "Stored first-level keys.", status.first_level_keys)
    yield _gauge(
        "piskes_unreachable_ases", "ASes whose last fetch failed, up to 100.", len(status.unreachable)
    )
    yield _gauge("piskes_connections", "Open connections of hosts and services.", status.connections)
    yield _gauge("piskes_engine_supplied", "Whether an engine has its keys.", engines, "socket element")


def _port_and_rest(element: str) -> tuple[str, str]:
    """An element outside any compound belongs to no port."""
    port, slash, rest = element.partition("/")
    return (port, rest) if slash else ("", element)
