"""The benchmark's rows, arithmetic and files. No test here depends on how fast anything is."""

import json
import platform

import pytest
from typer.testing import CliRunner

from passgate.bench import packets, plots, rekey, report, workload
from passgate.bench.findings import Findings, Row
from passgate.cli.main import app
from passgate.errors import UserError

PROMISED = {
    "verify",
    "verify-replay",
    "stamp-4-hops",
    "fpac-100",
    "fpac-1400",
    "hmac-md5-1024",
    "piskes-verify",
}


@pytest.fixture(scope="module")
def times():
    """Every row of a full run, each with its verdicts checked, on a small Internet."""
    return json.loads(workload.run_program("PER_MILLE=2", "PACKETS=4096", "ROUNDS=1"))


def test_every_promised_row_and_every_target_is_measured(times):
    assert times.keys() >= PROMISED
    if platform.machine() == "x86_64":
        findings = packets.judge(times)
        assert (len(findings.claims), findings.left_out) == (len(packets.TARGETS), {})


def test_the_dns_guards_memory_does_not_grow_with_its_clients():
    findings = Findings()
    packets.weigh_guard(findings, "PER_MILLE=2", "PACKETS=131072")
    assert findings.figures[0].value > 30  # the measurement sees its filters
    assert [claim.holds for claim in findings.claims] == [True]


def test_a_ratio_is_taken_within_each_round():
    findings = packets.judge({"ipsec-mb-cmac": [100, 200, 900], "verify": [50, 80, 100]})
    assert [(claim.measured, claim.holds) for claim in findings.claims] == [(2.5, False)]
    row = findings.rows[1]
    assert (row.name, row.ns_per_packet, row.lowest, row.highest) == ("verify", 80, 50, 100)
    assert "nettle-dev" in findings.left_out["nettle-umac"]


def test_the_command_prints_and_saves_one_document(times, monkeypatch, tmp_path):
    monkeypatch.setattr(packets, "measure", lambda quick: packets.judge(times))
    result = CliRunner().invoke(app, ["bench", "packets", "--json", "--out", str(tmp_path)])
    document = json.loads(result.stdout)
    assert document == json.loads((tmp_path / "results.json").read_text())
    assert {row["name"]: row["ns_per_packet"] for row in document["rows"]} == {
        name: round(rounds[0], 2) for name, rounds in times.items()
    }
    assert {path.name for path in tmp_path.iterdir()} == {
        "results.json",
        "results.csv",
        "packets.png",
        "hops.png",
    }
    assert "verify-replay" in CliRunner().invoke(app, ["bench", "packets"]).stdout


def test_the_plots_of_an_earlier_run_go_with_its_results_and_other_pictures_stay(times, tmp_path):
    (tmp_path / "memory.png").write_text("the user's")
    assert "hops.png" in report.write(tmp_path, packets.judge(times), {})
    report.write(tmp_path, Findings(), {})
    assert {path.name for path in tmp_path.iterdir()} == {"results.json", "results.csv", "memory.png"}


def test_a_failed_suite_is_an_error_that_keeps_the_others_results(times, monkeypatch):
    def fail(quick):
        raise UserError("a wrong verdict")

    monkeypatch.setattr(packets, "measure", lambda quick: packets.judge(times))
    monkeypatch.setattr(rekey, "measure", fail)
    result = CliRunner().invoke(app, ["bench", "packets", "rekey", "--json"])
    assert str(result.exception) == "the suite rekey failed: a wrong verdict"
    assert len(json.loads(result.stdout)["rows"]) == len(times)


def test_rekeys_that_take_less_than_a_second_are_all_timed():
    assert len(rekey.run(peers=5, rounds=3, wired=False).rekey) == 3


def test_a_round_that_noise_made_negative_is_still_drawn():
    assert list(plots.draw([Row.of("veth-kernel-forward", [-90, 1200, 2000])])) == ["veth"]


def test_an_unknown_suite_is_named():
    with pytest.raises(UserError, match="no suite 'pakets'; there are: packets, "):
        report.choose(["pakets"])
