"""Every C++ fuzz target takes its seeds, and they get past its authentication to the code behind."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from fuzz.native.seeds import seeds
from fuzz.targets import ROOT, native_names

REPLAY = ROOT / "build" / "release" / "fuzz" / "native" / "fuzz_replay"
ELEMENTS = re.findall(r"EXPORT_ELEMENT\((\w+)", "".join(map(Path.read_text, ROOT.glob("elements/*.cc"))))
REACHED = {
    "click": ", ".join(["refused, no device, packets, ToDump, Classifier", *ELEMENTS]),
    "cll": "cll_request_ok, cll_reply_ok, cll_unicast_ok, cll_signed_ok, cll_sealed, cll_legacy",
    "control": "routes, keys, reservations, certificate, connect, set, active, refused, 200, 500, 510, 530",
    "dns": "dns_verified, dns_signed, dns_signed_truncated, dns_replayed, dns_sent_to_tcp, dns_ip_options",
    "floods": "puzzle_paid, puzzle_alerted, puzzle_alert, served, flood_calm, flood_queued, flood_started",
    "hosts": "host_verified, host_fragment_held, host_quote_repaired, icmp_signed, icmp_verified",
    "router": "shim, tunnel, split, transit_ok, destination_ok, replay_duplicate, stripped, decapsulated, "
    "quote_repaired, mss_clamped, fpac_stamped, fpac_ok, fpac_replayed, mtu_lowered, control",
}


def replay(target, inputs, directory):
    names = [str(number) for number in range(len(inputs))]
    for name, data in zip(names, inputs, strict=True):
        (directory / name).write_bytes(data)
    environment = os.environ | {"TMPDIR": str(directory)}
    run = subprocess.run(
        [REPLAY, target, *names], cwd=directory, env=environment, capture_output=True, text=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
    return set(run.stdout.splitlines())


@pytest.mark.parametrize("target", native_names())
def test_the_seeds_reach_the_code_behind_the_checks(target, tmp_path):
    assert set(REACHED[target].split(", ")) - replay(target, list(seeds(target)), tmp_path) == set()


def test_a_fuzzed_config_stays_in_its_directory(tmp_path):
    outside = tmp_path / "outside"
    (tmp_path / "library").write_text("Idle -> Discard;")
    paths = [f"{outside}", f'""{outside}', "../outside", ".'.'/outside", rf'"\57{str(outside)[1:]}"']
    configs = [f"define($to {path}); Idle -> ToDump($to);" for path in paths]
    configs += [f"ControlSocket(UNIX, {outside});", f"require(library {tmp_path}/library);"]
    assert replay("click", [config.encode() for config in configs], tmp_path) == {"not built"}
    assert not outside.exists()
