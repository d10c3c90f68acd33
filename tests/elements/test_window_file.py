"""ReplayFilter's FILE: it outlives the router, and no file that cannot be used is changed."""

import struct
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from elements.stamped import KEY, counts, live_verifier, stamp, verify
from passgate.errors import UserError

SOURCES = 4
FORGETFUL = f"BLOCKS 64, SOURCES {SOURCES}"
KEPT = f"{FORGETFUL}, FILE windows"


def fingerprint(key):
    key = bytes.fromhex(key)
    zeros_encrypted = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(bytes(16))
    return int.from_bytes(key[:4]) ^ (int.from_bytes(zeros_encrypted) >> 95) % 2**32


def home(asn, stream, slots):
    return ((asn << 8 | stream) * 0x9E3779B97F4A7C15 % 2**64 >> 32) * slots >> 32


def version_1(windows=(), sources=SOURCES, version=1):
    """A file by the layout in docs/replay.md. Every later release must read it."""
    slots = [bytes(32)] * (2 * sources)
    for asn, stream, number in windows:
        at = home(asn, stream, len(slots))
        while any(slots[at]):
            at = (at + 1) % len(slots)
        slots[at] = struct.pack("=6IQ", asn, stream, fingerprint(KEY), number, number, number - 11, 0)
    return struct.pack("=8sII16x", b"PGREPLAY", version, sources) + b"".join(slots)


def stop_cleanly(engine, frames, arguments):
    return verify(engine, frames, arguments)


def kill(engine, frames, arguments):
    with live_verifier(engine, frames, arguments) as control:
        return counts(control.read("verify.reasons"))


@pytest.mark.parametrize("run_and_end", [stop_cleanly, kill])
@pytest.mark.parametrize(
    ("arguments", "afterwards"),
    [(KEPT, {"replay_stale": 5, "destination_ok": 3}), (FORGETFUL, {"destination_ok": 8})],
    ids=["with FILE", "without"],
)
def test_recorded_traffic_after_a_restart(engine, run_and_end, arguments, afterwards):
    recorded, fresh = stamp(engine, 5, seconds=100), stamp(engine, 3, seconds=101)
    assert run_and_end(engine, recorded, arguments) == {"destination_ok": 5}
    assert verify(engine, recorded + fresh, arguments) == afterwards


def test_version_1_is_written(engine):
    verify(engine, stamp(engine, 1, 100, "CLOCK packets, STAMPER 5"), KEPT)
    assert Path("windows").read_bytes() == version_1([(1, 5 << 2, 10_000)])
    assert [path.name for path in Path().glob("windows*")] == ["windows"]
    assert Path("windows").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("made_for", [SOURCES, 1000])
def test_version_1_is_read(engine, made_for):
    in_the_way = [(asn, 0, 20_000) for asn in range(2, 20_000) if home(asn, 0, 2000) == home(1, 0, 2000)]
    Path("windows").write_bytes(version_1([*in_the_way[:2], (1, 0, 10_000)], made_for))
    frames = stamp(engine, 2, seconds=100) + stamp(engine, 1, seconds=101)
    assert verify(engine, frames, KEPT) == {"replay_stale": 2, "destination_ok": 1}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a file of replay windows"),
        (b"someone's notes\n" * 18, "not a file of replay windows"),
        (version_1(version=2), "has version 2"),
        (version_1()[:20], "not a file of replay windows"),
        (version_1()[:-1], "damaged"),
        (version_1(sources=8)[: 32 + 64 * SOURCES], "damaged"),
        (version_1() + bytes(64), "damaged"),
        (version_1([(asn, 0, 100) for asn in range(1, 6)]), "damaged"),
        (version_1(sources=3), "made for 3 SOURCES"),
    ],
    ids=[
        "empty",
        "foreign",
        "newer",
        "cut in the header",
        "cut in a window",
        "cut between windows",
        "too long",
        "overfull",
        "too small",
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(engine, content, cause):
    Path("windows").write_bytes(content)
    with pytest.raises(UserError, match=f"windows: .*{cause}"):
        verify(engine, [], KEPT)
    assert Path("windows").read_bytes() == content


def test_a_file_in_use_is_named_and_left_alone(engine):
    with live_verifier(engine, stamp(engine, 1), KEPT):
        content = Path("windows").read_bytes()
        with pytest.raises(UserError, match="windows: another router is using it"):
            verify(engine, [], KEPT)
        assert Path("windows").read_bytes() == content


@pytest.mark.parametrize(("path", "cause"), [("absent/windows", "No such file"), (".", "Is a directory")])
def test_a_wrong_path_is_named(engine, path, cause):
    with pytest.raises(UserError, match=f"{path}: {cause}"):
        verify(engine, [], f"{FORGETFUL}, FILE {path}")
