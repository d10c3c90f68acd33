"""What the Python targets have found, each with the right behaviour."""

import json

import pytest
from pydantic import ValidationError

from passgate.control.config import SharingConfig
from passgate.control.speaker import parse_events
from passgate.errors import UserError
from passgate.wire.piskes.requests import ANSWER, Endpoint

KEY = "0" * 32


@pytest.mark.parametrize(
    "line",
    [
        b"",
        b"\xff",
        b"[]",
        b"{}",
        b"[" * 2000,
        b"updates 0g",
        b'{"type": "update", "neighbor": {"message": 1}}',
    ],
    ids=lambda line: repr(line[:12]),
)
def test_a_strange_line_from_exabgp_is_named(line):
    with pytest.raises(UserError, match="ExaBGP sent a line that cannot be understood"):
        parse_events(line)


LEVEL1 = {"answer": "level1", "keys": [[1, 2, 5, 6, KEY]], "serial": "a", "next": 0, "more": False}
ORIGINS = {"answer": "origins", "origins": [], "serial": "a", "next": 0, "more": False}
GRANT = {"answer": "key", "key": KEY, "begin": 5, "end": 6, "local_as": 1, "peer_as": 2, "host": "::1"}


@pytest.mark.parametrize(
    ("sound", "change"),
    [
        (LEVEL1, {"keys": [[1, 2, 5, 5, KEY]]}),  # its offset is a remainder by its length
        (LEVEL1, {"keys": [[1, 2, 6, 5, KEY]]}),
        (LEVEL1, {"next": -1}),  # no request could carry it
        (LEVEL1, {"next": 2**63}),
        (ORIGINS, {"next": -1}),
        (GRANT, {"end": 5}),
    ],
)
def test_a_key_servers_answer_with_an_empty_epoch_or_an_impossible_cursor_is_malformed(sound, change):
    assert ANSWER.validate_json(json.dumps(sound)).answer == sound["answer"]
    with pytest.raises(ValidationError):
        ANSWER.validate_json(json.dumps(sound | change))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "::ffff:0:0", "224.0.0.1", "ff02::1", "::ffff:224.0.0.1"])
def test_an_address_of_no_one_machine_is_refused_in_its_mapped_form_too(host):
    with pytest.raises(ValueError, match="not one machine's routable address"):
        Endpoint.parse(host)
    router = "2001:db8::1" if ":" in host else "192.0.2.1"
    for generator, follower in ((host, router), (router, host)):
        table = {"credentials": "/a", "address": router, "generator": generator, "followers": [follower]}
        with pytest.raises(ValidationError, match="not a router's address"):
            SharingConfig.model_validate(table)
