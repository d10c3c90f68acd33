"""Decides what a host or a service may have. All that it knows of the asker is its address."""

import hmac
import logging
from ipaddress import ip_network

from pydantic import ValidationError

from passgate.control.piskes.config import PiskesConfig
from passgate.control.piskes.first_level import FirstLevel
from passgate.control.piskes.own import Own
from passgate.control.piskes.store import KeyStore
from passgate.piskes.delegation import read_token
from passgate.piskes.servers import RefusedError
from passgate.wire.piskes import requests
from passgate.wire.piskes.epochs import GRACE_SECONDS
from passgate.wire.piskes.hierarchy import GENERIC, PROTOCOL_NAMES, Host, Secret, root_protocol, unmapped
from passgate.wire.piskes.requests import PAGE, Answer, KeyAnswer, KeyRequest, Refusal, SupplyRequest

log = logging.getLogger(__name__)

_NAMES = {number: name for name, number in PROTOCOL_NAMES.items()}


class Desk:
    def __init__(self, config: PiskesConfig, own: Own, first_level: FirstLevel, store: KeyStore) -> None:
        self._own, self._first_level, self._store = own, first_level, store
        self._nats = sorted(config.nats, key=lambda it: -it.inside.prefixlen)
        self._delegates = {
            it.address: (it.protocols, read_token(it.token_file) if it.token_file else "")
            for it in config.delegates
        }
        for it in config.delegates:
            if not it.token_file:
                log.warning(
                    "every user at %s can fetch its delegated secrets: give it a token_file", it.address
                )

    def admits(self, source: Host) -> bool:
        """Whether a connection is worth a TLS handshake."""
        return source in self._delegates or self._is_ours(self._public(source))

    async def answer(self, line: bytes, source: Host) -> Answer:
        try:
            try:
                request = requests.REQUEST.validate_json(line)
            except ValidationError:
                raise RefusedError("malformed", "not a request of version 1") from None
            if isinstance(request, SupplyRequest):
                self._check_delegate(request, source)
                self._own.counters["delegate_served"] += 1
                return self.supply(request)
            host = self._public(source)
            if not self._is_ours(host):
                raise RefusedError("not_our_address", f"{host} is not an address of AS {self._own.asn}")
            if isinstance(request, requests.WhoRequest):
                return requests.WhoAnswer(local_as=self._own.asn, host=host)
            return await self._key(request, source, host)
        except RefusedError as error:
            self._own.counters[f"host_{error.reason}"] += 1
            return Refusal(reason=error.reason, detail=error.detail)

    def supply(self, request: SupplyRequest) -> Answer:
        """For an asker that is known to have the right."""
        own, protocol, start = self._own, request.protocol, request.start
        origins = own.directory.origins
        for issuer in request.wanted:
            self._first_level.want(protocol, issuer)
        if request.ask == "origins":
            page = [(ip_network((it.address, it.length)), asn) for it, asn in origins.page(start, PAGE)]
            end = start + len(page)
            return requests.OriginsAnswer(
                origins=page, serial=origins.serial, next=end, more=end < len(origins.claims)
            )
        if request.ask == "level1":
            stored = self._store.since(protocol, start, PAGE)
            keys = [(it.issuer, it.subject, *it.epoch, it.key.raw.hex()) for _, _, it, _, _ in stored]
            end = stored[-1].number + 1 if stored else start
            return requests.Level1Answer(
                keys=keys, serial=self._store.serial, next=end, more=len(keys) == PAGE
            )
        # One epoch ahead, so that a service outlasts its key servers by that long.
        indices = own.schedule.in_use(own.clock(), max(own.schedule.length, GRACE_SECONDS))
        values = [(index, own.secret_value(protocol, index).raw.hex()) for index in indices]
        return requests.SecretsAnswer(
            asn=own.asn, epoch_seconds=own.schedule.length, values=values, origins_serial=origins.serial
        )

    async def _key(self, request: KeyRequest, source: Host, host: Host) -> KeyAnswer:
        own, protocol = self._own, request.protocol
        host = self._local_end(request, source, host)
        peer_as = self._peer_as(request)
        if protocol == GENERIC:  # its inputs lack the protocol's number, and collide with those that have it
            raise RefusedError("bad_protocol", "protocol 0 has no keys for hosts; choose any other number")
        ours = request.issuer == "local"
        issuer, subject = (own.asn, peer_as) if ours else (peer_as, own.asn)
        level1 = await self._first_level.get(root_protocol(protocol), issuer, subject, request.time)
        key: Secret
        if request.kind == "as-host":
            key = level1.key.as_host(protocol, host)
        elif request.kind == "host-as":
            key = level1.key.host_as(protocol, host)
        elif request.peer:
            key = level1.key.host_host(protocol, *((host, request.peer) if ours else (request.peer, host)))
        else:
            raise RefusedError("malformed", "a key between two hosts needs the peer's address")
        own.counters["host_served"] += 1
        begin, end = level1.validity
        return KeyAnswer(
            key=key.raw.hex(), begin=begin, end=end, local_as=own.asn, peer_as=peer_as, host=host
        )

    @staticmethod
    def _local_end(request: KeyRequest, source: Host, host: Host) -> Host:
        """The asker must be one of the two ends that the key is for."""
        if request.host and unmapped(request.host) not in (source, host):
            raise RefusedError("not_an_end", f"{host} cannot have the keys of {_plain(request.host)}")
        if (request.kind, request.issuer) in (("as-host", "local"), ("host-as", "peer")):
            raise RefusedError("not_an_end", f"that key's end here is the AS itself, and not {host}")
        return host

    def _peer_as(self, request: KeyRequest) -> int:
        directory, peer, named = self._own.directory, request.peer, request.peer_as
        if not peer:
            if not named:
                raise RefusedError("malformed", "the peer needs an address or an AS number")
            return named
        origin = directory.origins(peer) or directory.lapsed_origins(peer)
        if named and named != origin:
            raise RefusedError("wrong_origin", f"{_plain(peer)} is not an address of AS {named}")
        if not origin:
            raise RefusedError("not_deployed", f"{_plain(peer)} is in no AS that has PISKES")
        return origin

    def _check_delegate(self, request: SupplyRequest, source: Host) -> None:
        protocols, token = self._delegates.get(source, ((), ""))
        if request.protocol not in protocols:
            name = _NAMES.get(request.protocol, request.protocol)
            raise RefusedError("not_delegated", f"the protocol {name} is not delegated to {source}")
        if token and not hmac.compare_digest(token.encode(), (request.token or "").encode()):
            raise RefusedError("not_delegated", f"{source} has not shown its token")

    def _public(self, source: Host) -> Host:
        return next((it.outside for it in self._nats if source in it.inside), source)

    def _is_ours(self, host: Host) -> bool:
        directory = self._own.directory
        return (directory.origins(host) or directory.lapsed_origins(host)) == self._own.asn


def _plain(host: Host) -> Host:
    """Without an IPv6 zone, which may be any text."""
    return type(host)(int(host))
