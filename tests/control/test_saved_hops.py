"""The file in which the owner of reservations remembers their hops."""

import asyncio
from collections import Counter
from ipaddress import ip_address, ip_network
from pathlib import Path

import pytest

from passgate.control.reservations import saved_hops
from passgate.control.reservations.paths import Router
from passgate.control.reservations.saved_hops import FILE, keep_hops_saved, load_hops
from passgate.errors import UserError
from passgate.wire.reservation import Name

SAMPLE = Path(__file__).parent / "data/state-v1"
ROUTERS = (Router(2, ip_address("10.2.0.1")), Router(4, ip_address("2001:db8:4::1")))
HOPS = {Name(ip_network("10.1.5.0/24"), 7): ROUTERS}


def test_version_1_is_read_and_may_be_missing(tmp_path):
    assert (load_hops(SAMPLE), load_hops(tmp_path)) == (HOPS, {})


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("10.2.0.1", "10.2", "damaged"), ('"version":1', '"version":2', "newer Passgate")],
)
def test_a_bad_file_is_named(tmp_path, old, new, cause):
    (tmp_path / FILE).write_text((SAMPLE / FILE).read_text().replace(old, new))
    with pytest.raises(UserError, match=f"{FILE}: .*{cause}"):
        load_hops(tmp_path)


def test_a_change_is_saved_once_the_disk_takes_it(tmp_path, monkeypatch):
    monkeypatch.setattr(saved_hops, "POLL_SECONDS", 0)
    monkeypatch.setattr(saved_hops, "RETRY_SECONDS", 0)
    directory, counters, looks = tmp_path / "state", Counter(), iter(range(4))
    directory.touch()

    def current():
        look = next(looks, None)
        if look is None:
            raise EOFError
        if look == 2:
            directory.unlink()
        return HOPS if look else {}

    with pytest.raises(EOFError):
        asyncio.run(keep_hops_saved(directory, {}, current, counters))
    assert (load_hops(directory), counters) == (HOPS, {"state_write_errors": 1})
