"""An upgraded router's controller.toml."""

import json
from collections.abc import Iterable, Iterator

from passgate.control.sharing.credentials import make_credentials
from passgate.lab import piskes, switch
from passgate.lab.layout import Domain, Layout, Node
from passgate.lab.reservations import declarations
from passgate.lab.rundir import ENGINE_SOCKET, STATE_DIRECTORY, RunDirectory

CREDENTIALS = "sharing.pem"

TEMPLATE = """\
# The controller on {name}.

version = 1
asn = {number}
prefixes = {prefixes}
endpoints = {endpoints}
advertise = {advertise}
state_directory = "{state}"
run_directory = "run"

[keys]
hold_down_seconds = 5
min_rotation_seconds = 5
rotate_seconds = 604800
retire_old = true
{sharing}
[metrics]

[dataplane]
socket = "{socket}"
lease_seconds = 1800
"""

SHARING = """
[keys.sharing]
credentials = "{credentials}"
address = "{address}"
generator = "{generator}"
followers = {followers}
"""

# Labs start, and mend, in seconds. The drain outlasts the wait in a slow link's queue.
FPAC = """
[fpac]
siblings = {siblings}
capacity = {capacity}
per_owner = 4096
accept_open = true
refresh_seconds = 2
drain_seconds = 0.5
"""


def write_credentials(domain: Domain, directory: RunDirectory) -> None:
    """Gives the routers of an upgraded AS what they need to share its keys."""
    if len(domain.routers) > 1:
        make_credentials(*(directory.file(router.name, CREDENTIALS) for router in domain.routers))


def controller_config(router: Node, layout: Layout) -> str:
    passport = TEMPLATE.format(
        name=router.name,
        number=router.domain.number,
        prefixes=_array(router.domain.prefixes),
        endpoints=_array(router.endpoints),
        advertise=json.dumps(router.domain.spec.advertise),
        state=STATE_DIRECTORY,
        socket=ENGINE_SOCKET,
        sharing=_sharing(router),
    )
    if router.switched:
        passport += f'mode = "{router.domain.spec.mode}"\n'  # a switch has no config to take it from
        passport += "".join(switch.controller_tables(router))
    return passport + "".join([*_fpac(router, layout), *piskes.controller_tables(router, layout)])


def _sharing(router: Node) -> str:
    """The AS's first router generates its keys."""
    generator, *followers = (it.loopbacks[0] for it in router.domain.routers)
    if not followers:
        return ""
    return SHARING.format(
        credentials=CREDENTIALS, address=router.loopbacks[0], generator=generator, followers=_array(followers)
    )


def _fpac(router: Node, layout: Layout) -> Iterator[str]:
    if not router.domain.spec.fpac:
        return
    siblings = [
        address for other in router.domain.routers if other is not router for address in other.endpoints
    ]
    # Room for all that the topology declares.
    yield FPAC.format(siblings=_array(siblings), capacity=sum(it.spec.rate for it in declarations(layout)))
    for it in declarations(layout):
        if it.owner is router:
            terms = it.spec.model_dump(exclude_none=True)
            terms |= {"source": str(it.source), "destination": str(it.destination), "number": it.number}
            yield f"\n[[reservation]] # from {it.spec.source} to {it.spec.destination}\n"
            yield from (f"{key} = {json.dumps(value)}\n" for key, value in terms.items())


def _array(values: Iterable[object]) -> str:
    return json.dumps([str(value) for value in values])
