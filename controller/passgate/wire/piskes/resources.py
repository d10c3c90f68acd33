"""The certificate extensions of RFC 3779: which AS numbers and addresses a key's holder has."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, summarize_address_range
from typing import Any, ClassVar, Self

from asn1crypto import core

from passgate.wire.piskes.hierarchy import Host

Network = IPv4Network | IPv6Network
Span = tuple[int, int]  # the first and the last

ADDRESSES_OID = "1.3.6.1.5.5.7.1.7"
NUMBERS_OID = "1.3.6.1.5.5.7.1.8"
_FAMILIES = {32: b"\0\1", 128: b"\0\2"}  # by an address's width
_WIDTHS = {family: width for width, family in _FAMILIES.items()}


# The RFC's ASN.1 module, less `inherit` and routing domains: a certificate with either is refused.
class _AddressRange(core.Sequence):  # type: ignore[misc]
    _fields: ClassVar = [("min", core.BitString), ("max", core.BitString)]


class _AddressOrRange(core.Choice):  # type: ignore[misc]
    _alternatives: ClassVar = [("prefix", core.BitString), ("range", _AddressRange)]


class _AddressesOrRanges(core.SequenceOf):  # type: ignore[misc]
    _child_spec = _AddressOrRange


class _AddressFamily(core.Sequence):  # type: ignore[misc]
    _fields: ClassVar = [("family", core.OctetString), ("blocks", _AddressesOrRanges)]


class _AddressBlocks(core.SequenceOf):  # type: ignore[misc]
    _child_spec = _AddressFamily


class _NumberRange(core.Sequence):  # type: ignore[misc]
    _fields: ClassVar = [("min", core.Integer), ("max", core.Integer)]


class _NumberOrRange(core.Choice):  # type: ignore[misc]
    _alternatives: ClassVar = [("id", core.Integer), ("range", _NumberRange)]


class _NumbersOrRanges(core.SequenceOf):  # type: ignore[misc]
    _child_spec = _NumberOrRange


class _Identifiers(core.Sequence):  # type: ignore[misc]
    _fields: ClassVar = [("asnum", _NumbersOrRanges, {"explicit": 0})]


@dataclass(frozen=True, slots=True)
class Resources:
    """Each list is in the RFC's one form: sorted, with neighbours joined."""

    numbers: tuple[Span, ...]
    ipv4: tuple[Span, ...]
    ipv6: tuple[Span, ...]

    @classmethod
    def of(cls, numbers: Iterable[Span], prefixes: Iterable[Network]) -> Self:
        spans: dict[int, list[Span]] = {4: [], 6: []}
        for prefix in prefixes:
            spans[prefix.version].append((int(prefix.network_address), int(prefix.broadcast_address)))
        return cls(_joined(numbers), _joined(spans[4]), _joined(spans[6]))

    @classmethod
    def decode(cls, numbers: bytes, addresses: bytes) -> Self:
        """From the two extensions' values. Raises ValueError."""
        spans: dict[int, list[Span]] = {32: [], 128: []}
        try:
            for family in _AddressBlocks.load(addresses, strict=True):
                width = _WIDTHS[family["family"].native]
                spans[width] += [_span(*_ends(block), width) for block in family["blocks"]]
            held = [_ends(it) for it in _Identifiers.load(numbers, strict=True)["asnum"]]
            resources = cls(_joined(held), _joined(spans[32]), _joined(spans[128]))
            # Two readers could take any other form for different things.
            sound = resources.encode() == (numbers, addresses)
        except (ValueError, TypeError, LookupError, AttributeError):  # all of which asn1crypto raises
            sound = False
        if not sound or not all(0 <= first <= last < 2**32 for first, last in resources.numbers):
            raise ValueError("its resources are not lists of numbers and addresses in RFC 3779's form")
        return resources

    def encode(self) -> tuple[bytes, bytes]:
        numbers = [
            _NumberOrRange({"id": first} if first == last else {"range": {"min": first, "max": last}})
            for first, last in self.numbers
        ]
        families = [
            {"family": _FAMILIES[width], "blocks": [_AddressOrRange(_block(*span, width)) for span in spans]}
            for width, spans in ((32, self.ipv4), (128, self.ipv6))
            if spans
        ]
        return _Identifiers({"asnum": numbers}).dump(), _AddressBlocks(families).dump()

    def prefixes(self) -> Iterator[Network]:
        for first, last in self.ipv4:
            yield from summarize_address_range(IPv4Address(first), IPv4Address(last))
        for first, last in self.ipv6:
            yield from summarize_address_range(IPv6Address(first), IPv6Address(last))

    def has(self, host: Host) -> bool:
        return _within([(int(host), int(host))], self.ipv4 if host.version == 4 else self.ipv6)

    def within(self, other: Self) -> bool:
        pairs = (self.numbers, other.numbers), (self.ipv4, other.ipv4), (self.ipv6, other.ipv6)
        return all(_within(ours, theirs) for ours, theirs in pairs)


def _within(inner: Iterable[Span], outer: tuple[Span, ...]) -> bool:
    """A registry's certificate has thousands of spans, so the one candidate is found by bisection."""
    ends = ((bisect_right(outer, first, key=lambda span: span[0]), last) for first, last in inner)
    return all(at and last <= outer[at - 1][1] for at, last in ends)


def _joined(spans: Iterable[Span]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for first, last in sorted(spans):
        if first > last:
            raise ValueError(f"the range {first}-{last} is empty")
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return tuple(joined)


def _block(first: int, last: int, width: int) -> dict[str, Any]:
    """A range's lower end leaves out its trailing zeros, and its upper end its trailing ones."""
    low, high = f"{first:0{width}b}", f"{last:0{width}b}"
    size = last - first + 1
    if size.bit_count() == 1 and first % size == 0:
        return {"prefix": _bits(low[: width + 1 - size.bit_length()])}
    return {"range": {"min": _bits(low.rstrip("0")), "max": _bits(high.rstrip("1"))}}


def _bits(digits: str) -> Any:
    # The library cannot make the empty string, which is 0.0.0.0/0, from a tuple.
    return core.BitString(tuple(map(int, digits))) if digits else core.BitString(contents=b"\0")


def _ends(choice: Any) -> tuple[Any, Any]:
    value = choice.native
    return (value["min"], value["max"]) if choice.name == "range" else (value, value)


def _span(low: tuple[int, ...], high: tuple[int, ...], width: int) -> Span:
    if max(len(low), len(high)) > width:
        raise ValueError("too many bits")
    return int("".join(map(str, low)).ljust(width, "0"), 2), int("".join(map(str, high)).ljust(width, "1"), 2)
