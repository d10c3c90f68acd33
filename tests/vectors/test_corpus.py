"""The model gives what each vector states, and the corpus leaves no documented reason out."""

import re
from pathlib import Path

import pytest
from scapy.layers.l2 import Ether
from scapy.packet import Raw

from passgate.wire.model import VERDICTS
from passgate.wire.verdicts import SPARED_REASONS
from vectors.corpus import BY_SETUP, CORPUS, sparing

DOCS = Path(__file__).parents[2] / "docs"
RULES = "".join((DOCS / page).read_text() for page in ("passport.md", "replay.md", "fpac.md"))


def documented_verdicts():
    """From the tables of the rules pages. Those without a verdict column judge nothing."""
    rows = re.findall(r"^\| [^`|].*\| `(\w+)` \| (.*) \|$", RULES, re.MULTILINE)
    return {reason: last if last in VERDICTS.values() else "passed" for reason, last in rows}


@pytest.mark.parametrize("setup", BY_SETUP, ids=str)
def test_the_model_gives_what_each_vector_states(setup):
    vectors, wrong = BY_SETUP[setup], []
    outcomes = setup.outcomes([vector.frame for vector in vectors], [vector.time for vector in vectors])
    for vector, outcome in zip(vectors, outcomes, strict=True):
        outputs = [output for output, _ in outcome.emitted]
        stated = vector.outputs if isinstance(vector.outputs, list) else [vector.outputs]
        packets = (Ether(data) if len(data) >= 14 else Raw(data) for _, data in outcome.emitted)
        if (outcome.reason, outputs) != (vector.reason, stated):
            wrong.append(
                f"{vector.description}: {outcome.reason} on {outputs}, not {vector.reason} on {stated}"
            )
        elif vector.holds and not vector.holds(*packets):
            wrong.append(
                f"{vector.description}: unexpected {[data.hex()[:400] for _, data in outcome.emitted]}"
            )
    assert not wrong, "\n".join(wrong)


def test_the_model_has_the_documented_reasons_and_verdicts():
    in_prose = {
        "fragment": "demoted",
        "cut_short": "skipped",
        "unverifiable": "skipped",
        **dict.fromkeys(("control", "data", "sound", "mtu_lowered"), "passed"),
    }
    pages = RULES + (DOCS / "elements.md").read_text()
    assert all(f"`{reason}`" in pages for reason in in_prose)
    assert documented_verdicts() | in_prose == VERDICTS


@pytest.mark.parametrize(("family", "impossible"), [("IPv4", set()), ("IPv6", {"bad_checksum"})])
def test_every_documented_reason_has_a_vector(family, impossible):
    covered = {vector.reason for vector in CORPUS if vector.description.startswith(family)}
    assert (documented_verdicts().keys() | VERDICTS.keys()) - covered == impossible


def test_the_model_spares_the_documented_reasons():
    listed = re.search(r"these reasons:(.*?)\.", RULES.partition("## Modes")[2], re.DOTALL)[1]
    assert set(re.findall(r"`(\w+)`", listed)) == SPARED_REASONS


@pytest.mark.parametrize("family", ["IPv4", "IPv6"])
@pytest.mark.parametrize("mode", sparing.MODES)
def test_every_spared_reason_has_a_vector(family, mode):
    assert {it.reason for it in CORPUS if it.description.startswith(f"{family}: {mode}:")} >= SPARED_REASONS
