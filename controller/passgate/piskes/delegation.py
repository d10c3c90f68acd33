"""For a service that is trusted with a protocol's secret values, and so derives its clients' keys itself.

with Delegation(["192.0.2.1"], Path("ca.pem"), [DNS], token=read_token(Path("dns.token"))) as keys:
    asn = keys.origin(client)
    key = keys.level1(DNS, asn, time).host_host(DNS, server, client)
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from passgate.dataplane.tables import Prefix
from passgate.errors import UserError
from passgate.keyfiles import read_private
from passgate.piskes.origins import MAX_ORIGINS, Claim, Origins
from passgate.piskes.servers import KeyServers, NoKeyError, UnreachableError
from passgate.wire.piskes.epochs import DEFAULT_SECONDS, PAST_SECONDS, Epoch, Schedule
from passgate.wire.piskes.hierarchy import Host, Level1, Level1Key, SecretValue, root_protocol
from passgate.wire.piskes.requests import (
    MAX_WANTED,
    PAGE,
    Endpoint,
    Level1Answer,
    OriginsAnswer,
    SecretsAnswer,
    SupplyRequest,
)

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0
SWEEP_SECONDS = 60.0  # between searches for expired keys
MAX_PAGES = 2 * MAX_ORIGINS // PAGE  # of one list, which may change on the way and start again
TOKEN_CHARACTERS = range(16, 257)

Ask = Callable[[SupplyRequest, Any], Any]  # also given the type of answer that it must return


def read_token(path: Path) -> str:
    token = read_private(path).strip()
    if len(token) not in TOKEN_CHARACTERS or not token.isalnum():
        raise UserError(
            f"{path}: a token is 16 to 256 letters and digits, such as `openssl rand -hex 16` prints"
        )
    return token.decode()


@dataclass
class News:
    """What has come since it was last taken."""

    secrets: list[tuple[int, Epoch, SecretValue]] = field(default_factory=list)  # each with its protocol
    keys: list[tuple[int, Level1]] = field(default_factory=list)
    origins: Origins | None = None
    afresh: bool = False  # all that came before is void

    def __bool__(self) -> bool:
        return bool(self.secrets or self.keys or self.origins or self.afresh)


class Supply:
    """A copy of what the key server has for some protocols. One thread refreshes it; any may read it."""

    def __init__(
        self,
        ask: Ask,
        protocols: Iterable[int],
        token: str | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.protocols = list(dict.fromkeys(map(root_protocol, protocols)))
        self.complete = False  # a refresh has run to its end
        self.asn = 0  # until then
        self.origin = Origins()  # call it with an address
        self.shortest_epoch = DEFAULT_SECONDS  # of any key so far
        self._ask, self._clock = ask, clock
        self._request = partial(SupplyRequest, token=token)
        self._secrets: dict[int, tuple[Schedule, dict[int, SecretValue]]] = {}
        self._keys: dict[tuple[int, int, int], tuple[Level1, ...]] = {}  # by protocol, issuer and subject
        self._cursors: dict[int, tuple[str, int]] = {}
        self._news = News()
        self._swept = clock()

    def level1(self, protocol: int, subject: int, at: float) -> Level1Key | None:
        """K(us -> subject) at the Unix time `at`."""
        protocol = root_protocol(protocol)
        if (protocol, self.asn, subject) in self._keys:  # the pair has its keys from Passport
            return self._stored(protocol, self.asn, subject, at)
        if protocol not in self._secrets:
            return None
        schedule, values = self._secrets[protocol]
        value = values.get(schedule.index(subject, at))
        return value.level1(subject) if value else None

    def fetched(self, protocol: int, issuer: int, at: float) -> Level1Key | None:
        """K(issuer -> us), if the key server has fetched it."""
        if issuer == self.asn:
            return self.level1(protocol, issuer, at)
        return self._stored(root_protocol(protocol), issuer, self.asn, at)

    def refresh(self, wanted: Mapping[int, Sequence[int]] | None = None) -> None:
        """`wanted` has, by protocol, ASes whose keys the server is to fetch. Raises NoKeyError."""
        for protocol in self.protocols:
            issuers = list((wanted or {}).get(protocol, ()))[:MAX_WANTED]
            answer = self._ask(self._request(ask="secrets", protocol=protocol, wanted=issuers), SecretsAnswer)
            self._take_secrets(protocol, answer)
            self._refresh_keys(protocol)
            if answer.origins_serial != self.origin.serial:
                self._refresh_origins(protocol)
        self.complete = True
        if self._clock() - self._swept >= SWEEP_SECONDS:
            self._swept = self._clock()
            self._keys = {pair: live for pair, keys in self._keys.items() if (live := self._live(keys))}

    def take_news(self, *, everything: bool = False) -> News:
        news, self._news = self._news, News()
        if not everything and not news.afresh:
            return news
        keys = [(pair[0], key) for pair, keys in self._keys.items() for key in reversed(keys)]
        return News(list(self._all_secrets()), keys, self.origin, afresh=True)

    def _all_secrets(self) -> Iterator[tuple[int, Epoch, SecretValue]]:
        for protocol, (schedule, values) in self._secrets.items():
            yield from ((protocol, schedule.epoch(index), value) for index, value in values.items())

    def _take_secrets(self, protocol: int, answer: SecretsAnswer) -> None:
        schedule = Schedule(answer.asn, answer.epoch_seconds)
        values = {index: SecretValue(bytes.fromhex(value)) for index, value in answer.values}
        former, known = self._secrets.get(protocol, (schedule, {}))
        self.shortest_epoch = min(self.shortest_epoch, schedule.length)
        self._news.afresh |= former != schedule
        self._news.secrets += [
            (protocol, schedule.epoch(i), it) for i, it in values.items() if known.get(i) != it
        ]
        self.asn, self._secrets[protocol] = answer.asn, (schedule, values)

    def _refresh_keys(self, protocol: int) -> None:
        for _ in range(MAX_PAGES):
            serial, start = self._cursors.get(protocol, ("", 0))
            page = self._ask(self._request(ask="level1", protocol=protocol, start=start), Level1Answer)
            if start and page.serial != serial:  # another server, or the same after a restart
                del self._cursors[protocol]
                continue
            for issuer, subject, begin, end, key in page.keys:
                new = Level1(issuer, subject, Epoch(begin, end), Level1Key(bytes.fromhex(key)))
                known = self._keys.get((protocol, issuer, subject), ())
                if new not in known:
                    others = self._live(it for it in known if it.epoch != new.epoch)
                    self._keys[protocol, issuer, subject] = (new, *others)
                    self.shortest_epoch = min(self.shortest_epoch, end - begin)
                    self._news.keys.append((protocol, new))
            self._cursors[protocol] = page.serial, page.next
            if not page.more:
                return

    def _refresh_origins(self, protocol: int) -> None:
        claims: list[Claim] = []
        serial = ""
        for _ in range(MAX_PAGES):
            page = self._ask(
                self._request(ask="origins", protocol=protocol, start=len(claims)), OriginsAnswer
            )
            if claims and page.serial != serial:
                claims = []
                continue
            serial = page.serial
            claims += [
                (Prefix.covering(it.network_address.packed, it.prefixlen), asn) for it, asn in page.origins
            ]
            if len(claims) > MAX_ORIGINS:
                raise UnreachableError(f"the key server lists more than the limit of {MAX_ORIGINS} origins")
            if not page.more:
                self.origin = self._news.origins = Origins(claims)
                return
        raise UnreachableError("the key server's list of origins has no end")

    def _stored(self, protocol: int, issuer: int, subject: int, at: float) -> Level1Key | None:
        keys = self._keys.get((protocol, issuer, subject), ())
        return next((it.key for it in keys if it.validity.covers(at)), None)

    def _live(self, keys: Iterable[Level1]) -> tuple[Level1, ...]:
        return tuple(it for it in keys if it.validity.end > self._clock() - PAST_SECONDS)


class Delegation(Supply):
    """Inside `with`, a thread keeps it fresh. Entering raises NoKeyError if the first refresh fails."""

    def __init__(
        self,
        servers: Iterable[Endpoint | str],
        trust: Path,
        protocols: Iterable[int],
        *,
        source: Host | None = None,
        token: str | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._servers = KeyServers(servers, trust)
        super().__init__(partial(self._servers.ask, source=source), protocols, token, clock)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_fresh, name="piskes-delegation", daemon=True)

    def __enter__(self) -> Self:
        try:
            self.refresh()
        except NoKeyError:
            self._servers.close()
            raise
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self._servers.close()

    def _keep_fresh(self) -> None:
        problem = ""
        while not self._stop.wait(REFRESH_SECONDS):
            try:
                self.refresh()
                problem = ""
            except NoKeyError as error:
                if str(error) != problem:
                    log.warning("%s; the secret values that we have last for another epoch", error)
                problem = str(error)
            self.take_news()  # nobody wants it, and it must not pile up
