"""The model gives what Scapy says it should, and every engine gives what the model does."""

import re
from functools import cache
from pathlib import Path

import pytest

from passgate.errors import UserError
from passgate.wire.piskes.hierarchy import HOSTS, SCMP
from passgate.wire.piskes.hosts.reasons import REASONS, conclude
from piskes.hosts import datagram_vectors, error_vectors
from piskes.hosts import world as w
from piskes.hosts.mutation import mutations
from vectors.runner import assert_agreement

ROOT = Path(__file__).parents[3]
MAKERS = {it.__name__: it for it in datagram_vectors.SCENES + error_vectors.SCENES}
NAMES = [f"{name}-{version}" for name in MAKERS for version in (4, 6)]


@cache
def scene_of(name):
    maker, version = name.split("-")
    return MAKERS[maker](int(version))


def expected_of(scene, vector):
    if vector.emitted:
        return tuple(vector.emitted)
    is_arriving = scene.element in ("PiskesHostVerify", "PiskesIcmpCheck")
    aside = is_arriving and REASONS.get(vector.reason) == "legacy"
    return conclude(vector.reason, vector.frame, int(aside)).emitted


@cache
def on_the_model(name):
    """The vectors, with the mutations after those of the first moment."""
    scene = scene_of(name)
    cases = [(it.label, it.frame, it.time) for it in scene.vectors]
    cases += [(f"mutation {n}", it, w.NOW) for n, it in enumerate(mutations(scene, name))]
    cases.sort(key=lambda case: case[2])
    step, tables = scene.model()
    return cases, [step(frame, time) for _, frame, time in cases], tables.wanted


@pytest.mark.parametrize("name", NAMES)
def test_the_model_meets_the_vectors(name):
    scene = scene_of(name)
    step, _ = scene.model()
    for vector in scene.vectors:
        outcome = step(vector.frame, vector.time)
        assert outcome.reason == vector.reason, vector.label
        assert [(n, it.hex()) for n, it in outcome.emitted] == [
            (n, it.hex()) for n, it in expected_of(scene, vector)
        ], vector.label


@pytest.mark.parametrize("name", NAMES)
def test_the_engine_agrees_with_the_model(engine, name, tmp_path):
    cases, outcomes, wanted = on_the_model(name)
    labels, frames, times = zip(*cases, strict=True)
    reasons, outputs, asked = scene_of(name).play(engine, zip(frames, times, strict=True), tmp_path)
    assert_agreement(labels, frames, outcomes, reasons, outputs)
    assert asked == wanted


@pytest.mark.parametrize(
    ("name", "key"), [("leaving-4", (HOSTS, w.C)), ("arriving-6", (HOSTS, w.C)), ("checking-4", (SCMP, w.C))]
)
def test_a_missing_key_is_wanted(name, key):
    assert key in on_the_model(name)[2]


def test_every_reason_is_in_the_core_the_page_and_a_vector():
    in_core = re.findall(r"X\((\w+), (\w+)\)", (ROOT / "core/piskes/host_reasons.hh").read_text())
    assert dict(in_core) == REASONS
    page = (ROOT / "docs/piskes-hosts-format.md").read_text()
    assert set(re.findall(r"`((?:host|icmp)_\w+)`", page)) == set(REASONS)
    assert {vector.reason for name in NAMES for vector in scene_of(name).vectors} >= set(REASONS)


@pytest.mark.parametrize(
    "line", Path(__file__).with_name("golden.txt").read_text().splitlines()[1:], ids=lambda it: it[:9]
)
def test_the_formats_are_frozen(line):
    name, label, golden = line.split("; ")
    (vector,) = [it for it in scene_of(name).vectors if it.label == label]
    assert vector.emitted[0][1][14:].hex() == golden


@pytest.mark.parametrize(
    ("element", "cause"),
    [
        ("PiskesHostStamp(piskes, HOSTS 10.1.0.0/16)", "PEERS"),
        ("PiskesHostStamp(piskes, HOSTS 10.1.0.1/16, PEERS 10.2.0.0/16)", "bits set past"),
        ('PiskesHostVerify(piskes, HOSTS "", PEERS "", MTU 100)', "MTU"),
        ("PiskesIcmpCheck(piskes, PUBLIC 10.1.0.1 10.1.0.2)", "one address of each family"),
        ("PiskesIcmpCheck(piskes, WINDOW 3600s, RATE 100000000)", "2 GiB"),
        ("PiskesIcmpSign(piskes)", "LOCAL"),
    ],
)
def test_a_wrong_argument_is_named(engine, element, cause, tmp_path):
    config = tmp_path / "wrong.click"
    config.write_text(f"require(passgate); piskes :: PiskesState(AS 1); Idle -> {element} -> Discard;")
    with pytest.raises(UserError, match=cause):
        engine.check(config)
