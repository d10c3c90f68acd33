"""Numbered traffic that must all arrive, whatever a test does meanwhile."""

import time
from contextlib import ExitStack, contextmanager
from functools import partial

from lab.helpers import PATIENCE, eventually, ping
from passgate.lab.traffic import numbered

PER_SECOND = 100
PORT = 7100


@contextmanager
def losing_nothing(lab, *flows):
    """Sends from the first host of each pair to the second. Gives a list of how many, filled at the end."""
    limit, sent = 4 * PATIENCE, []
    pace = {"size": 32, "per_second": PER_SECOND, "count": PER_SECOND * limit}
    with ExitStack() as stack:
        senders, receivers = [], []
        for port, (source, destination) in enumerate(flows, PORT):
            address, flow = lab.address(destination), {"seconds": limit, "port": port}
            receivers.append(
                stack.enter_context(lab.job(destination, numbered.receive, address=address, **flow))
            )
            senders.append(
                stack.enter_context(lab.job(source, numbered.send, targets=[address], **flow, **pace))
            )
        for sender in senders:
            sender.cue(time.monotonic())
        yield sent
        # Traffic outlasts the last change by these pings, and the next ones follow it through the routers.
        assert all(ping(lab, source, lab.address(destination), 10) == 10 for source, destination in flows)
        sent += [sender.stop() for sender in senders]
        for source, destination in flows:
            eventually(partial(ping, lab, source, lab.address(destination), 1))
        arrived = [sorted(serial for serial, _ in receiver.stop()) for receiver in receivers]
    assert all(sent)
    assert arrived == [list(range(count)) for count in sent]
