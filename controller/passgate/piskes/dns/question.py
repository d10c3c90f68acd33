"""Makes a query of a command line's words, as dig does."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import dns.exception
import dns.message
import dns.name
import dns.rdataclass
import dns.rdatatype
import dns.reversename

from passgate.errors import UserError
from passgate.wire.piskes.dns import DEFAULT_UDP_SIZE

Code = TypeVar("Code")


def parse_question(words: Sequence[str], reverse: bool = False, dnssec: bool = False) -> dns.message.Message:
    """A word that reads as a type or a class is one, unless it is the only word that can be the name."""
    if option := next((word for word in words if word.startswith("+")), None):
        raise UserError(f"{option} is an option of dig's own; see --help for those of this command")
    if not words:
        raise UserError("give the name to look up")
    names = [it for it in words if _type(it) is None and _class(it) is None]
    if len(names) > 1:
        raise UserError(f"{names[1]!r} is neither a type nor a class, and {names[0]!r} is the name already")
    name = names[0] if names else words[0]
    others = list(words)
    others.remove(name)
    types = [code for it in others if (code := _type(it)) is not None]
    classes = [found for it in others if _type(it) is None and (found := _class(it)) is not None]
    if len(types) > 1 or len(classes) > 1:
        raise UserError("give one type and one class at most")
    if {dns.rdatatype.AXFR, dns.rdatatype.IXFR} & set(types):
        raise UserError("zone transfers run over TCP, which PISKES does not authenticate: use dig and TSIG")
    try:
        asked = dns.reversename.from_address(name) if reverse else dns.name.from_text(name)
    except (dns.exception.DNSException, ValueError) as error:
        raise UserError(f"{name!r} is not {'an address' if reverse else 'a name'}: {error}") from None
    return dns.message.make_query(
        asked,
        types[0] if types else "PTR" if reverse else "A",
        classes[0] if classes else "IN",
        payload=DEFAULT_UDP_SIZE,
        want_dnssec=dnssec,
    )


def _type(word: str) -> dns.rdatatype.RdataType | None:
    return _code(dns.rdatatype.from_text, word)


def _class(word: str) -> dns.rdataclass.RdataClass | None:
    return _code(dns.rdataclass.from_text, word)


def _code(read: Callable[[str], Code], word: str) -> Code | None:
    try:
        return read(word)
    except (dns.exception.DNSException, ValueError):
        return None
