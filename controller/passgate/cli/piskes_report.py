"""The text of `passgate piskes status`."""

from collections.abc import Iterator

from passgate.control.piskes.status import KeyServerStatus
from passgate.piskes.certificates import date_text


def report(status: KeyServerStatus) -> Iterator[str]:
    yield f"AS {status.asn}, listening at {', '.join(status.listening) or 'no address'}"
    yield f"Secret {status.secret_fingerprint}, with epochs of {status.epoch_seconds} s"
    yield f"Our certificate is good until {date_text(status.certificate_expires)}"
    lapsed = f"; {status.certificates_lapsed} not in force" if status.certificates_lapsed else ""
    yield f"Certificates: {status.certificates}, for {status.prefixes} prefixes{lapsed}"
    yield f"First-level keys: {status.first_level_keys}"
    if status.unreachable:
        yield f"No answer from: {', '.join(f'AS {asn}' for asn in status.unreachable)}"
    for engine in status.engines:
        state = "supplied" if engine.supplied else "not supplied"
        yield f"{engine.element} at {engine.socket}: {state}" + (f" ({engine.error})" if engine.error else "")
    yield from (f"Problem: {problem}" for problem in status.problems)
    if counted := {name: count for name, count in status.counters.items() if count}:
        yield ""
        yield from (f"{name:<28} {count:>10}" for name, count in counted.items())
