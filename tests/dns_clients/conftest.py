"""Real key servers of two ASes, and scripted DNS servers in the second."""

from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from dns_clients.scripted import CLIENT_AS, SERVER_AS, ScriptedServer, on_loop
from support.keyservers import KeyServers

EPOCH_SECONDS = 86_400


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    with KeyServers(tmp_path_factory.mktemp("keys")) as world:
        near, far = world.certify(CLIENT_AS, "127.0.0.0/16"), world.certify(SERVER_AS, "127.2.0.0/16")

        world.start(far, epoch_seconds=EPOCH_SECONDS)
        world.start(near)
        yield SimpleNamespace(world=world, near=near, far=far)


@pytest.fixture
def keys(net):
    with net.near.client() as client:
        yield client


@pytest.fixture
def serve(net):
    """Starts a DNS server. Those outside 127.2.0.0/16 are in no AS with PISKES."""
    with ExitStack() as stack:

        def start(address="127.2.0.53"):
            server = ScriptedServer(address, net.far.credentials.secret, EPOCH_SECONDS)
            stack.enter_context(on_loop(net.world, server.listen))
            return server

        yield start


@pytest.fixture
def server(serve):
    return serve()
