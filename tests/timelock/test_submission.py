"""Keys, chains and their verification."""

import hashlib
import math
import random
import shutil
from dataclasses import replace
from pathlib import Path

import gmpy2
import pytest

from passgate.bench import timelock as suite
from passgate.errors import UserError
from passgate.lan.timelock import certificates, durations, institution, puzzle
from passgate.lan.timelock.records import Chain, Checkpoint, KeyRecord
from passgate.lan.timelock.solver import digest_of
from support.samples import private_copy

SAMPLES = Path(__file__).with_name("data")
SOLUTION = Path("essay.timelock")


def private_key(name):
    return institution.read_keys(Path("school"))[certificates.read_key(Path(f"{name}.crt")).fingerprint]


def rewrite(**changes):
    """As a cheat would, with a good checksum."""
    Chain.read(SOLUTION).model_copy(update=changes).write(SOLUTION)


def refusal(timelock, words=""):
    report = timelock.json(f"verify school essay {words}", status=1)
    assert not report["accepted"]
    return report["cause"]


def test_a_chain_is_what_the_page_says(timelock):
    """Written from docs/timelock.md, with Python's own arithmetic."""
    timelock("solve essay minutes.crt minutes.crt --ca school/authority.crt")
    key = private_key("minutes")
    n, t, z = key.p * key.q, 4200, key.public.remainder
    name = (
        b"passgate timelock 1 key" + t.to_bytes(8) + (600_000).to_bytes(8) + n.to_bytes(256) + z.to_bytes(256)
    )
    start = b"passgate timelock 1 challenge" + hashlib.sha256(name).digest()
    start += hashlib.sha256(b"An essay.\n").digest()
    last, links = b"", Chain.read(SOLUTION).links
    assert len(links) == 2
    for index, link in enumerate(links):
        m = int.from_bytes(hashlib.shake_256(start + index.to_bytes(4) + last).digest(272)) % n
        c = int(link.solution, 16)
        assert (pow(m, 2**t + z, n), pow(c, key.exponent, n)) == (c, m)
        assert m.bit_length() > 2000
        last = c.to_bytes(1024)


def test_the_credit_predates_the_submission(timelock):
    timelock("solve essay hour.crt minutes.crt")
    received = "--received 2030-05-01T13:10+02:00"
    assert timelock.json(
        f"verify school essay {received} --deadline 2030-05-01T10:00Z --max-delay 70min"
    ) == {
        "accepted": True,
        "valid": True,
        "cause": None,
        "links": 2,
        "credit": 4200,
        "finished_by": "2030-05-01T12:00:00+02:00",
    }
    assert "only shows" in refusal(timelock, f"{received} --deadline 2030-05-01T09:59:59Z")
    assert "more than 1h9min" in refusal(
        timelock, f"{received} --deadline 2030-05-01T10:00Z --max-delay 69min"
    )


def test_a_changed_document_fails_even_if_the_solution_names_it(timelock):
    timelock("solve essay hour.crt")
    Path("essay").write_text("An essay!\n")
    assert "this one has changed" in refusal(timelock)
    rewrite(document=digest_of(Path("essay")))
    assert refusal(timelock) == "link 1 is wrong"


def test_links_cannot_be_repeated_moved_relabelled_or_inflated(timelock):
    timelock("solve essay minutes.crt minutes.crt hour.crt")
    first, second, third = Chain.read(SOLUTION).links
    beyond = f"{int(first.solution, 16) + private_key('minutes').public.modulus:x}"
    for links, cause in [
        ([first, first], "link 2 is wrong"),
        ([second], "link 1 is wrong"),
        ([first, third], "link 2 is wrong"),
        ([first.model_copy(update={"key": third.key})], "link 1 is wrong"),
        ([first.model_copy(update={"solution": beyond})], "link 1 is wrong"),
        ([first.model_copy(update={"solution": "0"})], "link 1 is wrong"),
        ([first.model_copy(update={"key": "ab" * 32})], "link 1 is for the unknown key abababab"),
        ([], "the solution has no link"),
    ]:
        rewrite(links=links)
        assert refusal(timelock) == cause
    rewrite(links=[first.model_copy(update={"credit_ms": 10**9})])
    assert timelock.json("verify school essay")["credit"] == 600


def test_solutions_multiply_and_so_no_link_takes_a_raw_value(timelock):
    """With the thesis's m, both of these would verify."""
    key = private_key("minutes")
    n, exponent = key.public.modulus, 2**key.public.squarings + key.public.remainder
    timelock("solve essay minutes.crt")
    [first] = Chain.read(SOLUTION).links
    for kept, raw in (([], int(digest_of(Path("essay")), 16)), ([first], int(first.solution, 16))):
        made_in_advance = gmpy2.powmod(2, exponent, n)
        product = int(made_in_advance * gmpy2.powmod(raw * pow(2, -1, n), exponent, n) % n)
        assert key.verifies(raw, product)
        rewrite(links=[*kept, first.model_copy(update={"solution": f"{product:x}"})])
        assert refusal(timelock) == f"link {len(kept) + 1} is wrong"


def test_a_private_exponent_has_256_bits_or_more(timelock):
    with pytest.raises(UserError, match="256 to 2046 bits"):
        timelock("key school 1s --rate 5000 --exponent-bits 255")
    shutil.copy(timelock.json("key school 1s --rate 5000 --exponent-bits 256")["certificate"], "short.crt")
    assert [private_key(name).exponent.bit_length() for name in ("short", "hour")] == [256, 2046]
    timelock("solve essay short.crt")
    timelock("verify school essay")
    with pytest.raises(ValueError, match="256 bits or more"):
        replace(private_key("short"), exponent=2**128 + 1)


def test_each_difficulty_has_a_modulus_of_its_own(timelock):
    hour, minutes = private_key("hour"), private_key("minutes")
    assert math.gcd(hour.public.modulus, minutes.public.modulus) == 1
    totient = (hour.p - 1) * (hour.q - 1)
    remainder = (pow(hour.exponent, -1, totient) - 2**5000) % totient
    easier = replace(hour, public=replace(hour.public, squarings=5000, remainder=remainder))
    institution.add_key(Path("school"), easier, days=1)
    timelock("solve essay minutes.crt")
    with pytest.raises(UserError, match="shares its modulus"):
        timelock("verify school essay")


def test_secrets_stay_private(timelock):
    key = private_key("hour")
    modes = {path.suffix: path.stat().st_mode & 0o777 for path in [Path("school"), *Path("school").iterdir()]}
    assert modes == {"": 0o700, ".key": 0o600, ".secret": 0o600, ".crt": 0o644}
    path = next(Path("school").glob("1h-*.secret"))
    shown = repr(key) + repr(KeyRecord.read(path))
    for secret in (key.p, key.q, key.exponent):
        assert str(secret)[:20] not in shown
        assert f"{secret:x}"[:20] not in shown
    path.chmod(0o644)
    with pytest.raises(UserError, match="chmod 600"):
        institution.read_keys(Path("school"))


def test_a_folder_takes_no_more_keys_than_verify_reads(timelock, monkeypatch):
    monkeypatch.setattr(institution, "MAX_KEYS", 3)
    with pytest.raises(UserError, match="has 3 puzzle keys, which is the limit"):
        timelock("key school 2h --rate 2")
    assert len(institution.read_keys(Path("school"))) == 3


def test_only_the_named_authority_vouches_and_only_in_time(timelock):
    timelock("init other")
    with pytest.raises(UserError, match=r"hour.crt: is not vouched for by other/authority.crt"):
        timelock("solve essay hour.crt --ca other/authority.crt")
    expired = institution.add_key(Path("other"), private_key("hour"), days=-0.5)
    with pytest.raises(UserError, match="expired on"):
        timelock(f"solve essay {expired} --ca other/authority.crt")
    assert not SOLUTION.exists()


def test_an_authority_below_another_travels_with_its_certificates(timelock):
    x509, sha256 = certificates.x509, certificates.hashes.SHA256()
    [ours] = certificates.read_certificates(Path("school/authority.crt"))
    root_key, root = certificates.make_authority("Root")

    def certify(certificate):
        dates = certificate.not_valid_before_utc, certificate.not_valid_after_utc
        builder = x509.CertificateBuilder(
            root.subject, certificate.subject, certificate.public_key(), 1, *dates
        )
        builder = builder.add_extension(x509.BasicConstraints(True, None), True)
        builder = builder.add_extension(ours.extensions.get_extension_for_class(x509.KeyUsage).value, True)
        return builder.sign(root_key, sha256).public_bytes(institution.Encoding.PEM)

    Path("root.crt").write_bytes(certify(root))
    Path("school/authority.crt").write_bytes(certify(ours))
    path = institution.add_key(Path("school"), puzzle.generate(2048, 5000, 1), days=1)
    assert timelock.json(f"solve essay {path} --ca root.crt")["links"] == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("init school", "authority.crt: exists already"),
        ("key nowhere 1h --rate 2", "passgate timelock init"),
        ("key school 5 --rate 2", "TIME: '5' is not a time"),
        ("key school 1s --rate 100", "from 4096 to 2\\^63 squarings, not 100"),
        ("key school 1h --bits 1024", "2048 to 8192 bits"),
        ("benchmark --bits 1024", "2048 to 8192 bits"),
        ("solve missing hour.crt", "cannot read missing"),
        ("solve essay essay", "essay: is not a certificate"),
        ("solve essay school/authority.crt", "not of a time-lock puzzle"),
        ("solve essay hour.crt --out essay", "essay: damaged solution"),
        ("solve essay hour.crt --out nowhere/file", "cannot write"),
        ("solve essay minutes.crt --for 7d", "at most 1000 links"),
        ("solve essay /dev/zero", "longer than the limit"),
        ("verify school essay /dev/zero", "longer than the limit"),
        ("solve - hour.crt", "give --out"),
        ("verify school essay", "essay.timelock: No such file"),
        ("verify school essay --deadline 2030-05-01", "not a date and time"),
        ("verify school essay --max-delay 1h", "needs --deadline"),
    ],
)
def test_a_mistake_names_its_cause(timelock, words, cause):
    with pytest.raises(UserError, match=cause):
        timelock(words)
    assert Path("essay").read_text() == "An essay.\n"


@pytest.mark.parametrize(
    ("text", "exact"), [("90 min", "1h30min"), ("1.5d", "1d12h"), ("1h 30min", "1h30min"), ("0.25s", "250ms")]
)
def test_times_as_people_write_them(text, exact):
    assert durations.describe(durations.parse("TIME", text)) == exact


def test_the_stored_samples_still_open(timelock):
    private_copy(SAMPLES).rename("old")
    assert timelock.json("key old/folder-v1 1h --rate 2")["credit"] == 3600
    assert timelock.json("verify old essay old/sample.timelock")["credit"] == 60
    resumed = timelock("solve essay old/sample.crt old/sample.crt --out old/sample.timelock")
    assert "resumed after 1,000 of 4,200" in resumed.stderr
    assert timelock.json("verify old essay old/sample.timelock")["credit"] == 120


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("sample.secret", KeyRecord.read),
        ("sample.timelock", Chain.read),
        ("sample.timelock.checkpoint", Checkpoint.read),
        ("sample.crt", lambda path: certificates.read_key(path, SAMPLES / "authority.crt")),
    ],
)
def test_a_mutated_file_is_refused_or_means_the_same(name, read):
    original, generator, path = (SAMPLES / name).read_bytes(), random.Random(1), Path("mutated")
    meaning, refused = read(SAMPLES / name), 0
    for _ in range(300):
        at = generator.randrange(len(original))
        path.write_bytes(original[:at] + bytes([generator.choice(b'0af9AZ/"-[{\xff')]) + original[at + 1 :])
        try:
            assert read(path) == meaning
        except UserError as error:
            assert str(error).startswith("mutated: ")
            assert "\n" not in str(error)
            refused += 1
    assert refused > 200


def test_the_benchmarks_measure(timelock, monkeypatch):
    monkeypatch.setattr(puzzle, "batch_size", lambda bits: 2048)
    assert timelock.json("benchmark --time 1ms")["rate"] > 0
    made = timelock.json("key school 2s")
    assert made["squarings"] == 2 * made["rate"]
    findings = suite.measure(quick=True)
    assert min(figure.value for figure in findings.figures) > 0
    assert [claim.expected for claim in findings.claims] == [">= 0.9"]
    monkeypatch.setattr(puzzle.PublicKey, "finish", lambda *_: 1)
    with pytest.raises(UserError, match="went wrong"):
        suite.measure(quick=True)
