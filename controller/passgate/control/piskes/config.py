"""The [piskes] table of the controller's settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from passgate.control.fields import Asn, ElementName, Location, Machine, Machines, check_socket_path
from passgate.tomlfile import Mistake, Table
from passgate.wire.piskes.epochs import DEFAULT_SECONDS, MAX_SECONDS, MIN_SECONDS
from passgate.wire.piskes.hierarchy import parse_root_protocol
from passgate.wire.piskes.requests import Endpoint


def _all_or_list(value: Any) -> Any:
    if value != "all" and not (
        isinstance(value, list) and all(type(it) is int and 0 < it < 2**32 for it in value)
    ):
        raise ValueError('must be "all", or a list of AS numbers')
    return value


Server = Annotated[Endpoint, PlainValidator(lambda value: Endpoint.parse(str(value)))]
Protocols = Annotated[
    tuple[Annotated[int, BeforeValidator(lambda value: parse_root_protocol(str(value)))], ...],
    Field(min_length=1),
]


class NatConfig(Table):
    """Hosts that reach the key server from `inside`, and the rest of the world from `outside`."""

    inside: Machines
    outside: Machine


class DelegateConfig(Table):
    """A service that is trusted with the secret values of some protocols."""

    address: Machine
    protocols: Protocols
    token_file: Location | None = None


class EngineConfig(Table):
    """A PiskesState on this machine."""

    socket: Location
    element: ElementName = "piskes"
    protocols: Protocols

    @model_validator(mode="after")
    def _socket_fits(self) -> Self:
        check_socket_path(self.socket, "socket")
        return self


class PiskesConfig(Table):
    credentials: Location
    repository: Location
    listen: tuple[Server, ...] = Field(min_length=1, max_length=16)
    epoch_seconds: Annotated[int, Field(strict=True, ge=MIN_SECONDS, le=MAX_SECONDS)] = DEFAULT_SECONDS
    prefetch: Annotated[Literal["all"] | frozenset[int], BeforeValidator(_all_or_list)] = "all"
    signatures_per_second: Annotated[int, Field(strict=True, ge=1, le=100_000)] = 500
    passport_peers: tuple[Asn, ...] = Field((), max_length=4096)
    nats: tuple[NatConfig, ...] = Field((), alias="nat", max_length=256)
    delegates: tuple[DelegateConfig, ...] = Field((), alias="delegate", max_length=256)
    engines: tuple[EngineConfig, ...] = Field((), alias="engine", max_length=16)

    def prefetches(self, asn: int) -> bool:
        return (self.prefetch == "all" or asn in self.prefetch) and asn not in self.passport_peers

    @model_validator(mode="after")
    def _nothing_twice(self) -> Self:
        lists: dict[str, list[object]] = {
            "listen": [*self.listen],
            "nat": [it.inside for it in self.nats],
            "delegate": [it.address for it in self.delegates],
            "engine": [f"{it.element} at {it.socket}" for it in self.engines],
        }
        for name, items in lists.items():
            for index, item in enumerate(items):
                if item in items[:index]:
                    raise Mistake(f"{item} is listed already", name, index)
        return self
