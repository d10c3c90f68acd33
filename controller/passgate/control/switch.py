"""Builds the bmv2 data plane from `[dataplane.switch]`."""

from pathlib import Path

from passgate.control.config import SwitchConfig, SwitchPortConfig, SwitchReplayConfig
from passgate.dataplane.bmv2 import Bmv2DataPlane
from passgate.dataplane.p4.settings import Port, Replay, Router
from passgate.dataplane.p4.tools import Pipeline, compiled
from passgate.errors import UserError
from passgate.wire.keys import KEY_BYTES, Key


def switch_dataplane(asn: int, config: SwitchConfig) -> Bmv2DataPlane:
    router = Router(
        asn,
        links=config.links,
        customers=config.customers,
        protocol=config.protocol,
        dscp=config.dscp,
        fragments=config.fragments,
    )
    ports = [_port(port) for port in config.ports]
    ports += [Port(port.output, "pass", port.number) for port in config.ports]
    replay = _replay(config.replay) if config.replay else None
    return Bmv2DataPlane(config.socket, _pipeline(config.pipeline), router, ports, replay)


def _port(config: SwitchPortConfig) -> Port:
    return Port(
        config.number,
        "verify",
        config.output,
        exempts_control=True,
        addresses=config.addresses,
        gtsm=config.gtsm,
        neighbor=config.neighbor,
        exchange={bytes.fromhex(address.replace(":", "")): asn for address, asn in config.exchange.items()},
        relation=config.relation,
        link=tuple(address.network for address in config.addresses),
        customer=config.customer,
    )


def _replay(config: SwitchReplayConfig) -> Replay:
    given = {
        name.removesuffix("_ms"): value * 10**6 if name.endswith("_ms") else value
        for name, value in config.model_dump(exclude_none=True).items()
    }
    return Replay(Key(bytes(KEY_BYTES)), **given)  # the data plane chooses the secret


def _pipeline(json: Path | None) -> Pipeline:
    if json is None:
        return compiled()
    pipeline = Pipeline(json, json.with_suffix(".p4info.txtpb"))
    for file in (pipeline.json, pipeline.p4info):
        if not file.is_file():
            raise UserError(f"dataplane.switch.pipeline: there is no {file}")
    return pipeline
