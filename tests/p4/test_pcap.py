"""`pcap verify --engine bmv2` gives the elements' report and file."""

import os
from ipaddress import ip_network

import pytest

from passgate.dataplane.engines import find_engine
from passgate.dataplane.pcap.example import write_example
from passgate.dataplane.pcap.path import CapturePath
from passgate.dataplane.pcap.run import choose_engine, process
from pcap import border
from pcap.captures import frames_in, passgate, pcap, report
from vectors.corpus.soundness import flawed
from vectors.packets import fragment, udp

EXTRA = [fragment(4), fragment(6), udp(4, size=60000), *(data for v in (4, 6) for _, data, _ in flawed(v))]


@pytest.mark.upstream
@pytest.mark.usefixtures("pipeline")
@pytest.mark.parametrize(
    ("path", "at", "numbered", "replay"),
    [("1,2,3", "2", False, False), ("1,3", "3", True, True), ("1,2,~3", "2", False, True)],
    ids=["transit", "destination, with copies", "tunnel end, unnumbered"],
)
def test_bmv2_agrees_with_the_elements(tmp_path, path, at, numbered, replay):
    source, stamped = tmp_path / "in", tmp_path / "stamped"
    write_example(source)
    source.write_bytes(pcap(frames_in(source) + EXTRA))
    process(find_engine("builtin"), source, stamped, CapturePath.parse(path), 0, 1, numbered)
    # Each frame twice, and then all without their stamps.
    stamped.write_bytes(pcap([frame for frame in frames_in(stamped) for _ in range(2)] + EXTRA))

    runs = {}
    for engine in ("builtin", "bmv2"):
        options = ("--path", path, "--at", at, "--seed", 1, "--engine", engine, *["--replay"] * replay)
        done = passgate("verify", stamped, tmp_path / engine, *options)
        assert done.returncode == 0, done.stderr
        runs[engine] = (
            done.stdout.replace(engine.encode(), b""),
            done.stderr,
            (tmp_path / engine).read_bytes(),
        )
    assert runs["bmv2"] == runs["builtin"]
    text, warnings, _ = runs["bmv2"]
    assert b"_ok" in text
    assert b"checksum_mended" in text
    assert (b"replay_" in text, b"no sequence number" in warnings) == (numbered, replay and not numbered)


@pytest.mark.upstream
@pytest.mark.usefixtures("pipeline")
@pytest.mark.parametrize("as_captured", [False, True])
def test_an_audit(tmp_path, as_captured):
    frames = [*border.FRAMES, border.between("10.1.8.1", border.OURS)]
    options = {"as_captured": as_captured, "customer": (ip_network("10.1.8.0/24"),)}
    found = border.reasons(tmp_path, pcap(frames), choose_engine("bmv2", stamps=False), **options)
    assert found == [*(border.AS_CAPTURED if as_captured else border.WITH_STAMPS), "customer_source"]


@pytest.mark.upstream
@pytest.mark.usefixtures("pipeline")
def test_an_empty_capture(tmp_path):
    (tmp_path / "in").write_bytes(pcap([]))
    options = ("--path", "1,2", "--at", 2, "--seed", 1, "--engine", "bmv2")
    assert report("verify", tmp_path / "in", tmp_path / "out", *options)["packets"] == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("stamp", "--engine", "bmv2"), b"does not stamp"),
        (("verify", "--at", "2", "--engine", "bmv2"), b"PASSGATE_BMV2"),
        (("verify", "--at", "2", "--engine", "p4"), b"bmv2"),
    ],
)
def test_refusals(tmp_path, words, cause):
    (tmp_path / "in").write_bytes(pcap([udp(4)]))
    files, environment = (tmp_path / "in", tmp_path / "out"), {**os.environ, "PATH": "", "PASSGATE_BMV2": ""}
    done = passgate(*words, *files, "--path", "1,2", "--seed", 1, env=environment)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, cause in line, files[1].exists()) == (2, True, False)
