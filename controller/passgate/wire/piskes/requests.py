"""What a host or a service asks its key server, and the answers (docs/piskes-formats.md, "Hosts").

Each message is one line of JSON inside TLS 1.3.
"""

from ipaddress import ip_address
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, IPvAnyAddress, IPvAnyNetwork, TypeAdapter, model_validator

from passgate.wire.piskes.epochs import MAX_SECONDS, MIN_SECONDS
from passgate.wire.piskes.hierarchy import MAX_PROTOCOL, Host, unmapped

DEFAULT_PORT = 61255  # TCP for hosts, and UDP for other key servers
MAX_REQUEST_BYTES = 2048
MAX_ANSWER_BYTES = 1 << 20
MAX_WANTED = 64
PAGE = 2000  # first-level keys or origins in one answer

Kind = Literal["as-host", "host-as", "host-host"]
_Asn = Annotated[int, Field(strict=True, ge=1, lt=2**32)]
_Time = Annotated[int, Field(strict=True, ge=0, lt=2**32)]
_Protocol = Annotated[int, Field(strict=True, ge=0, le=MAX_PROTOCOL)]
_Key = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
_Cursor = Annotated[int, Field(strict=True, ge=0, lt=2**63)]


class Endpoint(NamedTuple):
    """Where a key server listens."""

    address: Host
    port: int = DEFAULT_PORT

    @classmethod
    def parse(cls, text: str, default_port: int = DEFAULT_PORT) -> Self:
        """192.0.2.1, 192.0.2.1:4000, 2001:db8::1 or [2001:db8::1]:4000."""
        host, port = text.removeprefix("[").removesuffix("]"), str(default_port)
        if "]:" in text or text.count(":") == 1:
            host, _, port = text.rpartition(":")
            host = host.removeprefix("[").removesuffix("]")
        if not (port.isascii() and port.isdigit() and len(port) < 6 and 0 < int(port) < 2**16):
            raise ValueError(f"{text!r} has no valid port")
        address = unmapped(ip_address(host))
        if "%" in host or address.is_unspecified or address.is_multicast:
            raise ValueError(f"{host} is not one machine's routable address")
        return cls(address, int(port))

    def __str__(self) -> str:
        return f"[{self.address}]:{self.port}" if self.address.version == 6 else f"{self.address}:{self.port}"


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)
    version: Literal[1] = 1


class KeyRequest(_Request):
    """A second-level key between the asker and a peer, in force at `time`."""

    ask: Literal["key"] = "key"
    kind: Kind
    protocol: _Protocol
    time: _Time
    issuer: Literal["peer", "local"]  # whose AS's secret the key comes from
    peer: IPvAnyAddress | None = None
    peer_as: _Asn | None = None  # found from `peer` if left out
    host: IPvAnyAddress | None = None  # the end in this AS: the asker, as others see it, if left out


class WhoRequest(_Request):
    """The asker's address and AS as others see them."""

    ask: Literal["who"] = "who"


class SupplyRequest(_Request):
    """One page of what a service needs to derive a protocol's keys by itself."""

    ask: Literal["secrets", "level1", "origins"]
    protocol: _Protocol
    start: _Cursor = 0
    wanted: Annotated[list[_Asn], Field(max_length=MAX_WANTED)] = []  # issuers to fetch first-level keys from
    token: Annotated[str, Field(max_length=256)] | None = Field(None, repr=False)


class _Answer(BaseModel):
    # Unknown fields are ignored, so that a newer server may add some.
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


def _check_epoch(begin: int, end: int) -> None:
    if begin >= end:
        raise ValueError("an epoch is empty")


class KeyAnswer(_Answer):
    answer: Literal["key"] = "key"
    key: _Key = Field(repr=False)
    begin: _Time
    end: _Time
    local_as: _Asn
    peer_as: _Asn
    host: IPvAnyAddress

    @model_validator(mode="after")
    def _lasts(self) -> Self:
        _check_epoch(self.begin, self.end)
        return self


class WhoAnswer(_Answer):
    answer: Literal["who"] = "who"
    local_as: _Asn
    host: IPvAnyAddress


class SecretsAnswer(_Answer):
    answer: Literal["secrets"] = "secrets"
    asn: _Asn
    epoch_seconds: Annotated[int, Field(ge=MIN_SECONDS, le=MAX_SECONDS)]
    values: list[tuple[_Time, _Key]] = Field(repr=False)  # the epoch's number, and its secret value
    origins_serial: str


class Level1Answer(_Answer):
    answer: Literal["level1"] = "level1"
    # The issuer, the subject, and the begin and end of the issuer's epoch, without the pair's offset.
    keys: list[tuple[_Asn, _Asn, _Time, _Time, _Key]] = Field(repr=False)
    serial: str  # names this run of this server, for which alone `next` has a meaning
    next: _Cursor  # the `start` that gives the keys which have come since
    more: bool

    @model_validator(mode="after")
    def _keys_last(self) -> Self:
        for _, _, begin, end, _ in self.keys:
            _check_epoch(begin, end)
        return self


class OriginsAnswer(_Answer):
    answer: Literal["origins"] = "origins"
    origins: list[tuple[IPvAnyNetwork, _Asn]]
    serial: str  # changes with the list
    next: _Cursor
    more: bool


class Refusal(_Answer):
    answer: Literal["refused"] = "refused"
    reason: Annotated[str, Field(pattern=r"^[a-z0-9_]{1,40}$")]
    detail: Annotated[str, Field(pattern=r"^[ -~]{0,400}$")]


Request = KeyRequest | WhoRequest | SupplyRequest
Answer = KeyAnswer | WhoAnswer | SecretsAnswer | Level1Answer | OriginsAnswer | Refusal
REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="ask")])
ANSWER: TypeAdapter[Answer] = TypeAdapter(Annotated[Answer, Field(discriminator="answer")])


def encode(message: Request | Answer) -> bytes:
    return message.model_dump_json().encode() + b"\n"
