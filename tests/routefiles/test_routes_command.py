"""`passgate routes` as a user meets it."""

import json
import subprocess

import pytest

from pcap.captures import PASSGATE
from routefiles.forms import FORMS, PLAIN


def routes(*arguments, data=FORMS["bzip2"]):
    done = subprocess.run([PASSGATE, "routes", *arguments], input=data, capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_summary():
    status, output, errors = routes("summary", "-", "--json", data=f"{PLAIN}odd\n".encode())
    found = json.loads(output)
    assert [status, *map(found.get, ("prefixes", "origins", "skipped"))] == [0, 9, 6, 1]
    assert found["skipped_by_cause"] == {"no_prefix": 1}
    assert errors == "passgate: warning: standard input: skipped 1, first line 10 ('odd'), as no_prefix\n"
    assert "if every AS upgrades: mean 24.0, median 24, most 32\n" in routes("summary", "-")[1]


@pytest.mark.parametrize(
    ("address", "answer"),
    [
        ("10.1.0.1", ["10.1.0.0/16", 64501, [64501], False, [64496, 64501]]),
        ("10.5.0.1", ["10.5.0.0/24", None, [], True, [64496, [64510, 64511]]]),
        ("10.2.0.1", [None, None, [], False, None]),
    ],
)
def test_lookup(address, answer):
    found = json.loads(routes("lookup", "-", address, "--json")[1])
    assert [found[name] for name in ("prefix", "origin", "origins", "shared", "path")] == answer


def test_lookup_as_text():
    assert routes("lookup", "-", "10.4.0.1")[1].splitlines() == [
        "10.4.0.1 is in 10.4.0.0/24, origin AS 64504",
        "Path: 64496 64504",
        "The prefix is shared (origins: 64503, 64504), so packets from it count as legacy traffic",
    ]


def test_a_bad_address():
    assert routes("lookup", "-", "10.1") == (2, "", "passgate: '10.1' is not an IPv4 or IPv6 address\n")
