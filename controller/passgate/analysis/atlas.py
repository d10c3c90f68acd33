"""Reads RIPE Atlas traceroute results: a JSON array, or one object a line, of any size."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any, TextIO

from passgate.inputs import open_input

LONGEST_RECORD = 1 << 20  # characters
MOST_HOPS = 64  # a probe that meets silence tries once more with 255, which is no hop's number

_LONGEST_ADDRESS = 100  # characters, with a zone or spaces

# These stand for different routers in different networks, or for none.
_PRIVATE = [
    *map(ip_network, ("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16")),
    *map(ip_network, ("172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/3")),
    *map(ip_network, ("::/3", "4000::/2", "8000::/1")),
]
_BETWEEN = re.compile(r"[\s\[\],\ufeff]*")
_OBJECT_OR_LINE = re.compile(r'\{\s*"|(?<=\n)[^\s\]}]')

Hop = tuple[bytes, ...]  # the packed public addresses that answered; none if the hop is silent


@dataclass(frozen=True)
class Traceroute:
    probe: int  # 0 if the record names none
    source: bytes | None  # the probe's public address
    destination: bytes
    raw_hops: list[Any]

    def hops(self, ignored: Counter[str]) -> list[Hop]:
        """By TTL from 1, up to the last router before the destination. Counts the replies that it ignores."""
        answers: dict[int, set[bytes]] = {}
        for hop in self.raw_hops:
            ttl, replies = (hop.get("hop"), hop.get("result", [])) if isinstance(hop, dict) else (None, None)
            if (ttl := _whole(ttl)) is None or not isinstance(replies, list):
                ignored["malformed"] += 1
            elif 1 <= ttl <= MOST_HOPS:
                for reply in replies:
                    if isinstance(answer := _answer(reply), str):
                        ignored[answer] += 1
                    else:
                        answers.setdefault(ttl, set()).add(answer)
        last = min((ttl for ttl in answers if self.destination in answers[ttl]), default=MOST_HOPS + 1)
        last = max((ttl for ttl in answers if ttl < last), default=0)
        return [tuple(sorted(answers.get(ttl, ()))) for ttl in range(1, last + 1)]


class Reader:
    """Counts over all the files that it reads."""

    def __init__(self) -> None:
        self.records = 0
        self.skipped: Counter[str] = Counter()  # records, by reason
        self.truncated: list[str] = []  # compressed files that are cut off

    def read(self, path: Path) -> Iterator[Traceroute]:
        with open_input(path) as source:
            for record in _records(source.text()):
                self.records += 1
                if isinstance(found := _traceroute(record), str):
                    self.skipped[found] += 1
                else:
                    yield found
            if source.truncated:
                self.truncated.append(source.name)


class _Text(str):
    """Spares JSONDecodeError the search for its line, which reads the whole buffer for each odd record."""

    def count(self, *_: Any) -> int:
        return 0

    rfind = count


def _records(stream: TextIO) -> Iterator[Any]:
    """None stands for what is no JSON. After that, reading goes on at the next whole result."""
    decode = json.JSONDecoder().raw_decode
    text, at, lost, more = "", 0, False, True
    while True:
        if more and len(text) - at < LONGEST_RECORD:
            chunk = stream.read(LONGEST_RECORD)
            kept = max(at - 1, 0)
            text, at, more = _Text(text[kept:] + chunk), at - kept, bool(chunk)
        elif at == len(text):
            return
        elif (gap := _BETWEEN.match(text, at)) and gap.end() > at:
            at = gap.end()
        else:
            try:
                value, end = decode(text, at)
            except (ValueError, RecursionError):
                if not lost or text[at - 1] == "\n":
                    yield None
                following = _OBJECT_OR_LINE.search(text, at + 1)
                at, lost = following.start() if following else len(text), True
                continue
            # Within a damaged result, the hops are whole objects too.
            if not lost or text[at - 1] == "\n" or (isinstance(value, dict) and "prb_id" in value):
                lost = False
                wrapped = value.get("results") if isinstance(value, dict) else None
                yield from wrapped if isinstance(wrapped, list) else [value]
            at = end


def _traceroute(record: Any) -> Traceroute | str:
    """Or the reason why the record is none."""
    if not isinstance(record, dict):
        return "unreadable"
    hops = record.get("result")
    if str(record.get("type", "traceroute")).lower() != "traceroute" or hops is None:
        return "not_traceroute"
    if not isinstance(hops, list):
        return "old_format" if isinstance(hops, str) else "unreadable"
    if not any(isinstance(hop, dict) and "hop" in hop and "result" in hop for hop in hops):
        return "failed"
    if not (destination := _public(record.get("dst_addr"))):
        return "no_destination"
    # `from` is where the probe's control connection comes from, which may be of the other family.
    sources = [address for key in ("from", "src_addr") if (address := _public(record.get(key)))]
    source = min(sources, key=lambda address: len(address) != len(destination), default=None)
    return Traceroute(_whole(record.get("prb_id")) or 0, source, destination, hops)


def _answer(reply: Any) -> bytes | str:
    """The address of the router at this hop, or the reason why the reply names none."""
    if not isinstance(reply, dict):
        return "malformed"
    if "x" in reply:
        return "timeout"
    if "late" in reply:  # it answers an earlier packet, perhaps of an earlier hop
        return "late"
    if "err" in reply or "error" in reply:  # an unreachable comes from where the path ends, at any TTL
        return "error"
    if not isinstance(text := reply.get("from"), str):
        return "malformed"
    return _parsed(text)


def _whole(number: Any) -> int | None:
    """Data frames and databases export 7 as 7.0 or "7"."""
    try:
        whole = int(number)
    except (TypeError, ValueError, OverflowError):
        return None
    return whole if whole.bit_length() <= 64 else None


def _public(text: Any) -> bytes | None:
    return address if isinstance(text, str) and isinstance(address := _parsed(text), bytes) else None


def _parsed(text: str) -> bytes | str:
    return _remembered(text) if len(text) <= _LONGEST_ADDRESS else "malformed"


@lru_cache(1 << 18)
def _remembered(text: str) -> bytes | str:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return "malformed"
    address = getattr(address, "ipv4_mapped", None) or address  # as routers within an MPLS core answer
    return "private" if any(address in network for network in _PRIVATE) else address.packed
