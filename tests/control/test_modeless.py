"""A whole controller, with a made-up BGP session, on data planes that know no modes."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from control.feed import END_OF_RIB, US
from control.test_programmer import UP, P, Recorder
from passgate.control.config import ControllerConfig
from passgate.control.daemon import Controller
from passgate.control.speaker import Speaker
from passgate.control.status import read_mode, set_mode
from passgate.dataplane import click, click_meter
from passgate.dataplane.controlsocket import NoHandlerError
from passgate.errors import UserError


class Session(Speaker):
    async def run(self):
        for event in (UP, P, END_OF_RIB):
            yield event
        await asyncio.Future()


class OlderEngine:
    """The control socket of an engine that has run since before an upgrade."""

    def __init__(self, _):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    close = __exit__

    def read(self, handler, *_):
        if handler.startswith("fpac.") or handler.endswith((".mode", ".lease", ".peer_counts")):
            raise NoHandlerError(handler)
        return ""

    write = read


@pytest.mark.parametrize("kind", ["a class of the user's", "an older engine"])
@pytest.mark.parametrize("wishes", [{}, {"mode": "monitor", "lease_seconds": 60}])
def test_it_gets_its_tables_and_a_mode_that_it_lacks_is_an_error(kind, wishes, monkeypatch, caplog):
    for module in (click, click_meter):
        monkeypatch.setattr(module, "ControlSocket", OlderEngine)

    async def run(config):
        plane = click.ClickDataPlane(config.dataplane.socket) if kind == "an older engine" else Recorder()
        controller = Controller(config, plane, Session(config))
        running = asyncio.create_task(controller.run())
        while not controller.status().ready:
            assert not running.done()
            assert not controller.status().dataplane.error
            await asyncio.sleep(0.01)
        assert ("always enforces" in caplog.text) == bool(wishes)
        with pytest.raises(UserError, match="goes on enforcing"):
            await asyncio.to_thread(set_mode, config.status_socket, "demote")
        found = await asyncio.to_thread(read_mode, config.status_socket)
        assert (found.effective, found.lease, controller.status().ready) == ("enforce", "none", True)

    with TemporaryDirectory() as name:  # short enough for sockets
        config = ControllerConfig(
            version=1,
            asn=US,
            state_directory=Path(name, "state"),
            run_directory=name,
            dataplane={"socket": Path(name, "engine.sock")} | wishes,
        )
        asyncio.run(asyncio.wait_for(run(config), 60))
    assert caplog.text.count("always enforces") == 1
