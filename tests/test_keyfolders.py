"""Each authority's folders under a kill at any step, on a full disk, and before another user."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from ipaddress import IPv4Address
from pathlib import Path
from typing import NamedTuple

import pytest

from passgate import keyfolders
from passgate.errors import UserError
from passgate.lan.cll import folder as cll
from passgate.lan.cll.authority import Authority, Enrolment
from passgate.lan.cll.host import own_certificate
from passgate.lan.puzzles.beacons import trust
from passgate.lan.timelock import certificates, institution, puzzle
from passgate.piskes import authority
from passgate.piskes.credentials import Credentials
from passgate.wire.piskes.resources import Resources
from support.faults import kills, small_disk
from support.strangers import as_stranger, open_directory

CA, OWN = Path("ca"), Path("own")
CLIENT = Enrolment("02:00:00:00:00:0a")
SERVER = Enrolment(
    CLIENT.mac, IPv4Address("10.0.0.1"), pool=(IPv4Address("10.0.0.8"), IPv4Address("10.0.0.9"))
)


@cache
def puzzle_key():
    return puzzle.generate(2048, 5000, 1000)


def issue_as():
    authority.issue(CA, OWN, 64500, ["10.0.0.0/8"], ["10.0.0.1"])


def enrol(wish=CLIENT):
    Authority(CA).issue(wish, OWN)


def run_host():
    certificate = own_certificate(OWN)
    assert certificate in Authority(CA).issued()
    cll.read_secret(OWN / cll.DHCP_KEY, "dhcp-master" if certificate.pool else "dhcp-client")


def add_puzzle():
    institution.add_key(CA, puzzle_key(), 1)


def use_puzzle():
    [key] = institution.read_keys(CA).values()
    [path] = CA.glob("1s-*.crt")
    assert certificates.read_key(path, CA / "authority.crt") == key.public


def use_beacon_key():
    assert trust.load_key(CA).public_key() == trust.load_public_key(CA / trust.PUBLIC_FILE)


class Case(NamedTuple):
    folder: Path
    write: Callable
    use: Callable  # fails unless the files belong together
    prepare: Callable = lambda: None


CASES = {
    "piskes ca create": Case(CA, lambda: authority.create_ca(CA), issue_as),
    "piskes ca issue": Case(
        OWN, issue_as, lambda: Credentials.load(OWN, 64500), lambda: authority.create_ca(CA)
    ),
    "cll ca create": Case(CA, lambda: Authority.create(CA), enrol),
    "cll ca issue": Case(OWN, enrol, run_host, lambda: Authority.create(CA)),
    "cll new role": Case(
        OWN, lambda: enrol(SERVER), run_host, lambda: Authority.create(CA).issue(CLIENT, OWN)
    ),
    "beacon keygen": Case(CA, lambda: trust.create_key(CA), use_beacon_key),
    "timelock init": Case(CA, lambda: institution.create(CA, "School"), add_puzzle),
    "timelock key": Case(
        CA, add_puzzle, use_puzzle, lambda: (institution.create(CA, "School"), puzzle_key())
    ),
}


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def test_a_kill_at_any_step_leaves_the_old_files_or_a_new_set_that_works(case, tmp_path, monkeypatch):
    # These touch no file, and the ASN.1 library is slow under the tracing that finds the steps.
    monkeypatch.setattr(Resources, "encode", cache(Resources.encode))
    monkeypatch.setattr(Resources, "decode", cache(Resources.decode))
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    case.prepare()
    old, saved, outcomes = contents(case.folder), shutil.copytree(work, tmp_path / "saved"), set()
    for _ in kills(case.write):
        decided = contents(case.folder) != old or (case.folder / ".pending").exists()
        outcomes.add(decided)
        if not decided:
            case.write()
        case.use()
        assert not (case.folder / ".staging").exists()
        for folder in work.iterdir():
            shutil.rmtree(folder)
        shutil.copytree(saved, work, dirs_exist_ok=True)
    assert outcomes == {False, True}


@pytest.mark.lab
def test_a_disk_that_fills_at_any_file_leaves_the_old_ones(case, tmp_path, monkeypatch):
    with small_disk(tmp_path / "disk") as fill:
        monkeypatch.chdir(tmp_path / "disk")
        case.prepare()
        old = contents(case.folder)
        fill()
        for pages in range(10):  # noqa: B007
            try:
                case.write()
                break
            except UserError as error:
                assert "No space left" in str(error)
            if contents(case.folder) != old:  # only the repository's copy is still the former
                assert case.write is issue_as
                break
            with Path("filler").open("r+b") as filler:
                filler.truncate(filler.seek(0, 2) - 4096)
        assert pages > 0
        Path("filler").unlink()
        case.use()


@pytest.mark.lab
def test_another_user_reads_no_secret_even_if_the_folder_is_opened(case, monkeypatch):
    with open_directory() as directory:
        monkeypatch.chdir(directory)
        case.prepare()
        case.write()
        paths = [case.folder / name for name in contents(case.folder)]

        def readable():
            return {path.name for path in paths if _opens(path)}

        assert as_stranger(readable) == set()
        case.folder.chmod(0o755)
        public = {path.name for path in paths if path.suffix in (".pem", ".pub", ".cert", ".crt")}
        assert as_stranger(readable) == public - {trust.KEY_FILE} != set()


def _opens(path):
    try:
        return bool(path.read_bytes())
    except PermissionError:
        return False


def test_of_two_authorities_made_at_once_one_is_refused(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        made = [pool.submit(authority.create_ca, tmp_path / "ca") for _ in range(4)]
    assert sorted(str(it.exception()).rpartition(": ")[2] for it in made) == [
        "None",
        *["holds a CA already"] * 3,
    ]


def test_a_change_writes_through_a_link_and_removes_what_is_empty(tmp_path):
    (tmp_path / "link").symlink_to("file")
    (tmp_path / "gone").write_text("old")
    keyfolders.change(tmp_path, {"link": b"new", "gone": b""}, private=["link"])
    assert sorted(it.name for it in tmp_path.iterdir()) == ["file", "link"]
    assert ((tmp_path / "file").read_text(), (tmp_path / "file").stat().st_mode & 0o777) == ("new", 0o600)
