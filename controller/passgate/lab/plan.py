"""Fills a run directory with each router's configs, and lists the daemons that read them."""

import shutil

from passgate.bundle import CONFIGS
from passgate.control.state import Identity, save_identity
from passgate.dataplane.engines import Engine, find_engine
from passgate.lab import appliances, piskes, switch
from passgate.lab.layout import Layout, Node
from passgate.lab.render.click import click_config, libraries
from passgate.lab.render.controller import controller_config, write_credentials
from passgate.lab.render.frr import controller_table
from passgate.lab.routing import routing_daemon
from passgate.lab.rundir import (
    CONTROLLER_CONFIG,
    ENGINE_CONFIG,
    ENGINE_SOCKET,
    PASSGATE,
    STATE_DIRECTORY,
    Plan,
    RunDirectory,
    Service,
)
from passgate.lab.topology import BMV2, Topology


def make_plan(topology: Topology, directory: RunDirectory) -> Plan:
    services: list[Service] = []
    engines: dict[str, str] = {}
    layout = Layout(topology)
    piskes.issue_certificates(layout, directory)
    piskes.issue_tokens(layout, directory)
    for domain in layout.domains:
        for router in domain.routers:
            (directory.path / router.name).mkdir()
            services += routing_daemon(router).services(router, directory)
        if domain.spec.upgraded:
            engine = find_engine(None if domain.engine == BMV2 else domain.engine)
            identity = Identity.generate(domain.number)
            write_credentials(domain, directory)
            for router in domain.routers:
                engines[router.name] = BMV2 if router.switched else engine.name
                if router.switched:
                    services.append(switch.service(router, directory))
                services.append(_engine(router, engine, directory))
                services.append(_controller(router, layout, identity, directory))
    for exchange in layout.exchanges:
        (directory.path / exchange.name).mkdir()
        services += routing_daemon(exchange).services(exchange, directory)
    services += appliances.services(layout, directory)
    return Plan(version=1, topology=topology, engines=engines, services=services)


def _engine(router: Node, engine: Engine, directory: RunDirectory) -> Service:
    config = directory.file(router.name, ENGINE_CONFIG)
    config.write_text(click_config(router, directory.file(router.name, ENGINE_SOCKET)))
    # The whole graph is then there to be read, and stays as it was if the installation changes.
    for library in libraries(router):
        shutil.copy(CONFIGS / library, config.parent)
    return Service(
        node=router.name,
        name="engine",
        namespace=router.wire_namespace,
        command=engine.command(config),
        environment=engine.environment(config),
        favoured=True,
        stale_files=[directory.file(router.name, ENGINE_SOCKET)],
    )


def _controller(router: Node, layout: Layout, identity: Identity, directory: RunDirectory) -> Service:
    save_identity(directory.file(router.name, STATE_DIRECTORY), identity)
    config = directory.file(router.name, CONTROLLER_CONFIG)
    config.write_text(controller_config(router, layout) + controller_table(router))
    command = [*PASSGATE, "controller", str(config)]
    return Service(node=router.name, name="controller", namespace=router.name, command=command)
