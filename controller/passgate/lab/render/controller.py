"""An upgraded router's controller.toml."""

import json
from collections.abc import Iterable

from passgate.lab.layout import Node
from passgate.lab.rundir import ENGINE_SOCKET, STATE_DIRECTORY

TEMPLATE = """\
# The controller on {name}.

version = 1
asn = {number}
prefixes = {prefixes}
endpoints = {endpoints}
advertise = {advertise}
state_directory = "{state}"
run_directory = "run"

[dataplane]
socket = "{socket}"
"""


def controller_config(router: Node) -> str:
    return TEMPLATE.format(
        name=router.name,
        number=router.domain.number,
        prefixes=_array(router.domain.prefixes),
        endpoints=_array(router.domain.endpoints),
        advertise=json.dumps(router.domain.spec.advertise),
        state=STATE_DIRECTORY,
        socket=ENGINE_SOCKET,
    )


def _array(values: Iterable[object]) -> str:
    return json.dumps([str(value) for value in values])
