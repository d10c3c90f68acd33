"""Changes to an input. Changing bytes seldom turns JSON or TOML into other JSON or TOML, but these do."""

import re
from random import Random

_VALUE = re.compile(rb'"[^"\n]*"|-?[0-9][0-9_.]*|true|false|null|\[[^\[\]]*\]|\{[^{}]*\}')
_ODD_VALUES = (
    *b"0 1 -1 255 65536 4294967295 4294967296 18446744073709551616 0.5 1e-320 1e308 1e999".split(),
    *b"nan inf NaN true false null [] [[]] [0] {} 1979-05-27 07:32:00".split(),
    *rb'"" "a" "\n" "\u0000" "\ud800" "\u00b2" "~a" "/" "0.0.0.0/0" "::" "fe80::1%a" "fe80::%a/64"'.split(),
    *(b"9" * digits for digits in (400, 4400)),
    b"[" * 1100 + b"]" * 1100,
)
_ODD_BYTES = (b"\0", b"\1", b"\x7f", b"\x80", b"\xff", b"\0\0", b"\xff\xff", b"\0\0\0\0", b"\xff\xff\xff\xff")


def with_odd_value(random: Random, data: bytes) -> bytes | None:
    """One value of a text is replaced, by an odd one or by another of its own."""
    if not data.isascii() or not (values := list(_VALUE.finditer(data, 1))):
        return None
    old = random.choice(values)
    new = random.choice(_ODD_VALUES) if random.random() < 0.7 else random.choice(values)[0]
    return data[: old.start()] + new + data[old.end() :]


def mutated(random: Random, data: bytes) -> bytes:
    """For runs without libFuzzer. The first byte, which chooses the parser, stays."""
    if random.random() < 0.6 and (text := with_odd_value(random, data)):
        return text
    at = random.randint(1, len(data))
    new = random.choice(_ODD_BYTES) if random.random() < 0.5 else random.randbytes(1)
    return data[:at] + new + data[at + random.choice((len(new), len(new), len(new), 0, 8, len(data))) :]
