"""`passgate topology import`, from its options to the file that it writes."""

import gzip
import json

import pytest
from typer.testing import CliRunner

from passgate.cli import main
from passgate.cli.topology import app
from passgate.errors import UserError
from passgate.lab.layout import Layout
from passgate.lab.topology import load_topology

SMALL = "1|2|0\n1|3|-1\n1|4|-1\n2|5|-1\n3|4200000000|-1\n"
LARGE = SMALL + "".join(f"2|{asn}|-1\n" for asn in range(1000, 1300))


@pytest.fixture
def run(tmp_path):
    def run(content, options=""):
        (tmp_path / "rel").write_bytes(content if isinstance(content, bytes) else content.encode())
        arguments = ["import", str(tmp_path / "rel"), "--out", str(tmp_path / "net.toml"), *options.split()]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


def test_a_whole_file_becomes_a_topology(run, tmp_path):
    result = run(SMALL + "nonsense\n", "--upgraded AS3,5 --ipv6 --json")
    assert json.loads(result.stdout) == {
        "ases_in_file": 6,
        "skipped": 1,
        "skipped_by_reason": {"unreadable": 1},
        "truncated": False,
        "ases": [1, 2, 3, 4, 5, 4200000000],
        "added": [],
        "upgraded": [3, 5],
        "provider_links": 4,
        "peer_links": 1,
        "unreachable_pairs": 0,
    }
    assert "skipped 1 unreadable; the first is line 6" in result.stderr
    topology = load_topology(tmp_path / "net.toml")
    assert topology.ipv6
    assert [system.number for system in topology.ases if system.upgraded] == [3, 5]
    assert topology.ases[-1].hosts == {"H4200000000": "R4200000000"}
    assert [(*link.ends, link.provider) for link in topology.links] == [
        ("R1", "R3", "R1"),
        ("R1", "R4", "R1"),
        ("R2", "R5", "R2"),
        ("R3", "R4200000000", "R3"),
        ("R1", "R2", None),
    ]


def test_the_largest_part_is_a_lab_in_which_all_ases_reach_one_another(run, tmp_path):
    run(LARGE, "--around 5 --size 250")
    assert [len(domain.reachable()) for domain in Layout(load_topology(tmp_path / "net.toml")).domains] == [
        249
    ] * 250


def test_the_report_tells_of_carriers_and_of_gaps(run):
    assert "Added to connect the listed ones: 1, 2\n" in run(LARGE, "--ases 4,5").stdout
    assert "no valley-free path between them: 1\n" in run("1|2|0\n2|3|0\n").stdout
    assert "is cut off" in run(gzip.compress(LARGE.encode())[:-100], "--ases 4,5").stderr


def test_choices_of_upgraded_ases(run):
    def upgraded(options):
        return json.loads(run(LARGE, f"--ases 1,2,3,4,5,1000,1001,1002 --json --upgraded {options}").stdout)[
            "upgraded"
        ]

    assert (len(upgraded("all")), upgraded("none")) == (8, [])
    assert upgraded("top:1") == [2]  # its customers are mostly outside the part
    quarter, half = upgraded("25%"), upgraded("50%")
    assert (len(quarter), len(half)) == (2, 4)
    assert set(quarter) < set(half) != set(upgraded("50% --seed 1"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "has 306 ASes, and a lab has up to 250: pick a part with --around"),
        ("--around 9", "has no AS 9"),
        ("--ases 1,9", "has no AS 9"),
        ("--ases 1,x", "--ases: 'x' is not the number of an AS"),
        ("--ases ,", "--ases: '' is not the number of an AS"),
        ("--ases " + ",".join(map(str, range(1000, 1250))), "need at least 251 ASes"),
        ("--ases 1 --around 1", "not both"),
        ("--around 1 --size 251", "--size: a lab has up to 250"),
        ("--size 5", "--size needs --around"),
        ("--ases 1,2 --upgraded 3", "AS 3 is not in the topology"),
        ("--ases 1,2 --upgraded 101%", "more than all"),
        ("--ases 1,2 --upgraded top:few", "not a whole number"),
        ("--ases 1,2 --out {tmp}/rel", "is the file to import"),
        ("--ases 1,2 --out {tmp}/absent/net.toml", "cannot write"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_and_loses_nothing(run, tmp_path, options, cause):
    (tmp_path / "net.toml").write_text("earlier")
    with pytest.raises(UserError, match=cause):
        run(LARGE, options.format(tmp=tmp_path))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "net.toml": "earlier",
        "rel": LARGE,
    }


@pytest.mark.parametrize(
    "command",
    [
        "topology import rel --out full.svg",
        "topology draw figure1 --out full.svg",
        "topology import rel --out {unreachable}",
        "topology import {unreachable} --out net.toml",
        "topology draw {unreachable} --out net.svg",
        "pcap audit {unreachable} --routes rel --as 1 --upgraded 2",
    ],
)
def test_a_full_disk_or_an_unreachable_path_is_a_user_error(tmp_path, monkeypatch, command):
    """pathlib raises for too long a name as it does for a closed directory, which would not stop root."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rel").write_text(SMALL)
    (tmp_path / "full.svg").symlink_to("/dev/full")
    arguments = command.format(unreachable="x" * 300).split()
    with pytest.raises(UserError, match="No space left" if "full" in command else "name too long"):
        CliRunner().invoke(main.app, arguments, catch_exceptions=False)
    assert {path.name for path in tmp_path.iterdir()} == {"rel", "full.svg"}
