"""The pipeline's source, and the facts that Python reads from it so as not to repeat them."""

import re

from passgate.bundle import BUNDLE

SOURCES = BUNDLE / "p4"
MAIN = SOURCES / "passgate.p4"
P4INFO = SOURCES / "passgate.p4info.txtpb"  # lets entries be encoded without a compiler


def _numbers(file: str) -> dict[str, int]:
    # A trailing underscore sets a name apart from a keyword.
    found = re.findall(r"(\w+?)_? = (\w+)", (SOURCES / file).read_text())
    return {name: int(number, 0) for name, number in found}


SIZES = _numbers("sizes.p4")

_CODES = _numbers("reasons.p4")
_VERDICT_NAMES = {code: name for name, code in _CODES.items() if 0 < code < 8}
REASONS = {code: name for name, code in _CODES.items() if code >= 8}
VERDICTS = {name: _VERDICT_NAMES[code >> 5] for code, name in REASONS.items()}
