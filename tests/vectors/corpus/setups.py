"""The set-ups that several parts of the corpus share."""

from vectors.vector import Setup
from vectors.world import DESTINATION, LAST, LEGACY, SOURCE, STUB, TRANSIT, Router, subnets

LINK_SUBNET, CUSTOMER_SUBNET = 200, 201

FROM_HOST = Setup("source-check", "PassportSourceCheck", Router(SOURCE))
STAMP = Setup("stamp", "PassportStamp", Router(SOURCE, links=subnets(SOURCE, LINK_SUBNET)))
IN_TRANSIT = Setup("transit", "PassportVerify", Router(TRANSIT), NEIGHBOR=LEGACY)
AT_LAST = Setup("tunnel-end", "PassportVerify", Router(LAST, customers=(STUB,)), NEIGHBOR=TRANSIT)
AT_DESTINATION = Setup(
    "destination",
    "PassportVerify",
    Router(DESTINATION),
    NEIGHBOR=LAST,
    LINK=subnets(DESTINATION, LINK_SUBNET),
    CUSTOMER=subnets(DESTINATION, CUSTOMER_SUBNET),
)
_LINKED = Router(DESTINATION, links=subnets(DESTINATION, LINK_SUBNET))
STRIP = Setup("strip", "PassportStrip", _LINKED)
CLASSIFY = Setup("classify", "PassportClassify", _LINKED)
REPAIR = Setup("repair", "PassportRepair", Router(SOURCE), MTU=1500)
CAPTURE = Setup("capture", "CaptureCheck")
