"""The reference model: the pages on Passport, its wire format, replay suppression and FPAC as plain Python,
independent of the C++.

Each element has a function here. It takes an Ethernet frame and the element's settings, and returns an
`Outcome`: the reason, and the frames that leave by each output. Every engine must give the same.
Those that keep time take `now`, the frame's timestamp in nanoseconds, as with `CLOCK packets`.
"""

from passgate.wire.model.edges import check_capture, check_source, link_control
from passgate.wire.model.fpac.elements import fpac_classify, fpac_stamp, fpac_strip
from passgate.wire.model.fpac.state import FpacState, Reservation
from passgate.wire.model.outcome import Outcome
from passgate.wire.model.repair import repair
from passgate.wire.model.replay import ReplayFilter
from passgate.wire.model.stamp import stamp
from passgate.wire.model.state import Peer, Route, RouteTable, State
from passgate.wire.model.strip import classify, strip
from passgate.wire.model.verify import Port, verify
from passgate.wire.verdicts import VERDICTS

__all__ = [
    "VERDICTS",
    "FpacState",
    "Outcome",
    "Peer",
    "Port",
    "ReplayFilter",
    "Reservation",
    "Route",
    "RouteTable",
    "State",
    "check_capture",
    "check_source",
    "classify",
    "fpac_classify",
    "fpac_stamp",
    "fpac_strip",
    "link_control",
    "repair",
    "stamp",
    "strip",
    "verify",
]
