"""Reads a running DNS guard, whose elements have the names of configs/dns-guard.click."""

import time
from dataclasses import dataclass
from pathlib import Path

from passgate.dataplane.controlsocket import ControlSocket, HandlerError
from passgate.errors import UserError
from passgate.wire.piskes.epochs import Epoch
from passgate.wire.piskes.hierarchy import DNS

_HANDLERS = {
    "piskes": ("as", "epochs", "route_count", "crypto"),
    "guard": ("reasons", "replies", "evicted", "replay_load"),
    "sign": ("reasons",),
}


@dataclass(frozen=True)
class Status:
    asn: int
    epochs: list[Epoch]  # of the secret values for DNS
    routes: int
    crypto: str
    queries: dict[str, int]  # by reason, like the next
    responses: dict[str, int]
    replies: int
    evicted: int
    replay_load: float
    problems: list[str]


def read_status(socket: Path) -> Status:
    names = [f"{element}.{handler}" for element, handlers in _HANDLERS.items() for handler in handlers]
    try:
        with ControlSocket(socket) as control:
            values = {name: control.read(name).strip() for name in names}
    except ConnectionError as error:
        raise UserError(f"no guard answers at {error}") from None
    except HandlerError as error:
        raise UserError(f"{socket} is not a DNS guard's: {error}") from None

    def rows(name: str) -> list[list[str]]:
        return [line.split() for line in values[name].splitlines()]

    epochs = [
        Epoch(int(begin), int(end)) for number, begin, end in rows("piskes.epochs") if int(number) == DNS
    ]
    routes, evicted = int(values["piskes.route_count"]), int(values["guard.evicted"])
    load = float(values["guard.replay_load"])
    supplied = _covers(epochs)
    problems = {
        "secret values for the present are missing: is `passgate piskes supply` running?": not supplied,
        "no prefix has an origin, so every authenticated query fails that check": routes == 0,
        f"{evicted} queries were forgotten unanswered: if the server is up, raise PENDING": evicted > 0,
        f"the replay filters have {load:.1f} times the load that they are sized for: raise RATE": load > 1,
    }
    return Status(
        asn=int(values["piskes.as"]),
        epochs=epochs,
        routes=routes,
        crypto=values["piskes.crypto"],
        queries={reason: int(count) for reason, count in rows("guard.reasons")},
        responses={reason: int(count) for reason, count in rows("sign.reasons")},
        replies=int(values["guard.replies"]),
        evicted=evicted,
        replay_load=load,
        problems=[problem for problem, applies in problems.items() if applies],
    )


def _covers(epochs: list[Epoch]) -> bool:
    """Offsets keep some pairs of ASes in the epoch before the present one."""
    now = time.time()
    present = next((epoch for epoch in epochs if epoch.covers(now)), None)
    return present is not None and any(epoch.end == present.begin for epoch in epochs)
