"""What a service gets."""

import pytest

from key_server.parties import BOB, DAY, DELEGATE, SERVICE, level1
from passgate.control.piskes import desk
from passgate.piskes.client import RefusedError
from passgate.piskes.delegation import Delegation
from passgate.wire.piskes.hierarchy import DNS, HOSTS
from support.keyservers import counted, eventually


def test_a_service_gets_only_the_protocols_that_are_delegated_to_it(world, tmp_path):
    b, token = world.b, tmp_path / "token"
    token.write_text("a" * 32 + "\n")
    token.chmod(0o600)
    server = world.start(b, delegate=[DELEGATE[0] | {"token_file": token}])
    for protocol, source, shown in [
        (HOSTS, SERVICE, "a" * 32),
        (DNS, BOB, "a" * 32),
        (DNS, SERVICE, None),
        (DNS, SERVICE, "é"),
    ]:
        with pytest.raises(RefusedError, match="not_delegated"):
            Delegation(b.servers, b.trust, [protocol], source=source, token=shown).refresh()
    assert counted(server, "host") == {"host_not_delegated": 4}
    with Delegation(b.servers, b.trust, [DNS], source=SERVICE, token="a" * 32) as keys:
        world.stop(server)
        for ahead in -5, 0, DAY:
            assert keys.level1(DNS, 64501, world.clock() + ahead) == level1(b, world.a, ahead=ahead)
        assert keys.level1(DNS, 64501, world.clock() + 3 * DAY) is None
        assert keys.level1(HOSTS, 64501, world.clock()) is None


def test_long_lists_come_in_pages_and_later_only_the_news(world, monkeypatch):
    monkeypatch.setattr(desk, "PAGE", 1)
    others = [world.a, world.certify(64503, "127.3.0.0/16", "2001:db8::/32")]
    for it in others:
        world.start(it, prefetch=[])
    server = world.start(world.b, prefetch=[], delegate=DELEGATE)
    keys = Delegation(world.b.servers, world.b.trust, [DNS], source=SERVICE, clock=world.clock)
    keys.refresh({DNS: [64501, 64503, 64999]})
    assert list(keys.origin.claims.values()) == [64501, 64502, 64503, 64503]
    for restarted in False, True:
        eventually(lambda: keys.refresh() or all(keys.fetched(DNS, it.asn, world.clock()) for it in others))
        assert [keys.fetched(DNS, it.asn, world.clock()) for it in others] == [
            level1(it, world.b) for it in others
        ]
        if not restarted:
            assert {64501, 64503} == {key.issuer for _, key in keys.take_news().keys}
            world.stop(server)
            server = world.start(world.b, prefetch=[], delegate=DELEGATE)
    assert not keys.take_news().secrets
