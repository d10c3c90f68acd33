import hmac

import pytest

from passgate.wire.keys import Key, PrivateValue, PublicValue, WeakValueError, derive

# RFC 7748, section 6.1.
ALICE = PrivateValue(bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a"))
BOB = PrivateValue(bytes.fromhex("5dab087e624a8a4b79e17f8b83800ee66f3bb1292618b6fd1c2f8b27ff88e0eb"))
ALICE_PUBLIC = bytes.fromhex("8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a")
BOB_PUBLIC = bytes.fromhex("de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f")
SECRET = bytes.fromhex("4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742")


def by_the_book(info):
    return hmac.digest(hmac.digest(b"passgate passport v1", SECRET, "sha256"), info + b"\x01", "sha256")[:16]


def test_keys_follow_the_wire_format():
    pair = derive(1, ALICE, 0xFA56EA02, BOB.public)
    assert pair.stamp.raw == by_the_book(bytes.fromhex("00000001 fa56ea02") + ALICE_PUBLIC + BOB_PUBLIC)
    assert pair.verify.raw == by_the_book(bytes.fromhex("fa56ea02 00000001") + BOB_PUBLIC + ALICE_PUBLIC)


def test_both_sides_agree_and_directions_differ():
    ours, theirs = derive(1, ALICE, 2, BOB.public), derive(2, BOB, 1, ALICE.public)
    assert (ours.stamp, ours.verify) == (theirs.verify, theirs.stamp)
    assert ours.stamp != ours.verify


@pytest.mark.parametrize("point", [0, 1, 2**255 - 20, 2**255 - 19])
def test_low_order_values_are_refused(point):
    with pytest.raises(WeakValueError):
        derive(1, ALICE, 2, PublicValue(point.to_bytes(32, "little")))


def test_nothing_prints_its_bytes():
    pair = derive(1, ALICE, 2, BOB.public)
    assert f"{ALICE} {pair}" == "PrivateValue(redacted) KeyPair(stamp=Key(redacted), verify=Key(redacted))"
    assert str(BOB.public) == f"PublicValue({BOB.public.fingerprint})"


@pytest.mark.parametrize("kind", [Key, PrivateValue, PublicValue])
def test_lengths_are_checked(kind):
    with pytest.raises(ValueError, match="not 31"):
        kind(bytes(31))
