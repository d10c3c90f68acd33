"""A vector, and the set-up that it is played through."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address, ip_interface, ip_network

from passgate.wire import model
from vectors.reservations import Table
from vectors.world import MS, US, Router

OUTPUTS = {
    "PassportSourceCheck": 2,
    "PassportStamp": 3,
    "PassportVerify": 3,
    "PassportStrip": 2,
    "PassportClassify": 2,
    "PassportRepair": 1,
    "LinkControl": 2,
    "CaptureCheck": 2,
    "FpacStamp": 3,
    "FpacClassify": 3,
    "FpacStrip": 1,
}
_KEEP_TIME = ("PassportStamp", "PassportVerify", "FpacClassify")


def timestamps(frames, times=None):
    """Frames without a stated time are a microsecond apart."""
    return [time or 1000 * MS + n * US for n, time in enumerate(times or [None] * len(frames))]


class Setup:
    """One element with its Click arguments, and the state that it belongs to."""

    def __init__(self, name, element, router: Router | Table | None = None, **arguments):
        self.name = name
        self.element = element
        self.router = router
        self.arguments = arguments

    def __repr__(self):
        return self.name

    def outcomes(self, frames, times=None, state=None) -> list[model.Outcome]:
        """What the model makes of these frames, in order."""
        element = self.model(state)
        if self.element not in _KEEP_TIME:
            return list(map(element, frames))
        return [element(data, now=now) for data, now in zip(frames, timestamps(frames, times), strict=True)]

    def state(self):
        if isinstance(self.router, Router):
            return self.router.model(self.arguments.get("LINK", ()))
        return self.router and self.router.model()

    def model(self, state=None) -> Callable[..., model.Outcome]:
        """The element as the reference model has it, with fresh state unless one is given."""
        given, state = self.arguments.get, state or self.state()
        match self.element:
            case "PassportSourceCheck":
                return partial(model.check_source, state=state)
            case "PassportStamp":
                return partial(model.stamp, state=state, mtu=given("MTU", 1500))
            case "PassportVerify":
                return partial(model.verify, state=state, port=self._port())
            case "PassportStrip":
                return partial(model.strip, state=state, local_only=given("LOCAL_ONLY", False))
            case "PassportClassify":
                return partial(model.classify, state=state)
            case "PassportRepair":
                return partial(model.repair, state=state, mtu=given("MTU"))
            case "LinkControl":
                addresses = [ip_interface(text) for text in given("ADDRESSES", ())]
                settings = {"direction": given("DIRECTION"), "gtsm": given("GTSM", False)}
                return partial(model.link_control, addresses=addresses, **settings)
            case "CaptureCheck":
                return model.check_capture
            case "FpacStamp":
                local = [ip_address(text) for text in given("LOCAL", ())]
                return partial(model.fpac_stamp, state=state, mtu=given("MTU", 1500), local=local)
            case "FpacClassify":
                return partial(model.fpac_classify, state=state)
            case "FpacStrip":
                return partial(model.fpac_strip, state=state)
        raise ValueError(self.element)

    def _port(self):
        given = self.arguments.get
        members = (member.split("=") for member in given("EXCHANGE", ()))
        return model.Port(
            neighbor=given("NEIGHBOR", 0),
            exchange={bytes.fromhex(ethernet.replace(":", "")): int(asn) for ethernet, asn in members},
            relation=given("RELATION", "peer"),
            link=tuple(ip_network(text, strict=False) for text in given("LINK", ())),
            customer=tuple(map(ip_network, given("CUSTOMER", ()))),
        )


@dataclass(frozen=True)
class Vector:
    """The reason, the outputs and `holds` are stated here, never computed. The bytes come from the model.

    Vectors that share a set-up are played in order, through one instance of it.
    """

    description: str
    setup: Setup
    frame: bytes
    reason: str
    outputs: int | list[int]  # a list where several frames come out
    holds: Callable | None = None  # a fact about the frames that come out, as Scapy packets
    time: int | None = None  # the frame's timestamp
