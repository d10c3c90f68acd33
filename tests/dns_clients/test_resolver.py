"""What the client takes for an answer, and what it does not."""

import asyncio
import json
import random
import time

import dns.flags
import dns.message
import pytest
from typer.testing import CliRunner

from dns_clients.scripted import CLIENT_AS, FALSE, SERVER_AS, TRUE, response
from passgate.cli.piskes_dns import app
from passgate.errors import UserError
from passgate.piskes.client import KeyClient
from passgate.piskes.dns import resolver as module
from passgate.piskes.dns.question import parse_question
from passgate.piskes.dns.resolver import Downgrade, NoAnswerError, Resolver
from passgate.wire.piskes import dns as option
from support.keyservers import eventually, free_endpoint

NAME = "www.example.test"
PATIENT, HASTY = 60, 0.05
NOWHERE = "127.9.0.53"


def resolve(keys, *servers, timeout=PATIENT, **options):
    resolver = Resolver([it.endpoint for it in servers], keys, timeout=timeout, **options)
    return asyncio.run(resolver.resolve(dns.message.make_query(NAME, "A", use_edns=0))), resolver.counters


def failure(keys, *servers, **options):
    with pytest.raises(NoAnswerError) as caught:
        resolve(keys, *servers, **options)
    return caught.value


def address(answer):
    return answer.message.answer[0][0].address


def refused(query, cause=option.Refusal.BAD_MAC):
    reply = dns.message.make_response(dns.message.from_wire(query))
    reply.use_edns(0, options=[dns.edns.GenericOption(option.OPTION_CODE, bytes([cause]))])
    reply.set_rcode(dns.rcode.REFUSED)
    return reply.to_wire()


def swapped_address(server, query, whole=True):
    return server.sign(response(query), query, whole).replace(bytes([192, 0, 2, 1]), bytes([203, 0, 113, 66]))


def for_another_query(server, query):
    """Authentic, for the same name, ID and millisecond."""
    plain, stamp = option.check_query(query, server.key(query)), option.read_option(query)
    other = option.sign_query(plain[:3] + b"\x10" + plain[4:], server.key(query), stamp.asn, stamp.timestamp)
    return server.sign(response(other, FALSE), other)


FORGERIES = {
    "unsigned": ("unsigned", lambda _, query: response(query, FALSE)),
    "unsigned truncation": ("unsigned", lambda _, query: response(query, flags=dns.flags.TC)),
    "refusal": ("refusal", lambda _, query: refused(query)),
    "another key": (
        "forged",
        lambda _, query: option.sign_response(response(query, FALSE), query, bytes(16)),
    ),
    "swapped address": ("forged", swapped_address),
    "swapped question": (
        "forged",
        lambda server, query: server.sign(response(query, FALSE, "evil.test"), query),
    ),
    "another query's answer": ("forged", for_another_query),
    "our own query": ("forged", lambda _, query: query),
    "cut short": ("forged", lambda server, query: server.sign(response(query), query)[:-1]),
}
forgeries = pytest.mark.parametrize(("kind", "forge"), FORGERIES.values(), ids=FORGERIES)


def test_the_first_packet_carries_a_valid_option(keys, server):
    before = time.time()
    answer, _ = resolve(keys, server)
    assert (address(answer), answer.authenticated, answer.transport) == (TRUE, True, "udp")
    assert (answer.grant.local_as, answer.grant.peer_as, answer.message.options) == (CLIENT_AS, SERVER_AS, ())
    [query] = server.queries
    assert option.read_option(query).asn == CLIENT_AS
    assert before - 1 < option.read_option(query).timestamp / 1000 <= time.time()


@forgeries
def test_a_forgery_that_comes_first_does_not_cancel_the_real_answer(keys, server, kind, forge):
    server.udp = lambda query: [forge(server, query), server.sign(response(query), query)]
    answer, counters = resolve(keys, server, allow=list(Downgrade))
    assert (address(answer), answer.authenticated) == (TRUE, True)
    assert +counters == {"sent": 1, f"ignored_{kind}": 1}


@forgeries
def test_a_forgery_alone_brings_no_answer_and_no_downgrade(keys, server, kind, forge):
    server.udp = lambda query: [forge(server, query)]
    assert failure(keys, server, timeout=HASTY, allow=list(Downgrade)).reason == "timeout"
    eventually(lambda: len(server.queries) == 3)
    for query in server.queries:
        option.check_query(query, server.key(query))


def test_with_the_papers_mac_a_swapped_answer_is_taken(keys, server):
    server.udp = lambda query: [swapped_address(server, query, whole=False)]
    answer, _ = resolve(keys, server, whole=False)
    assert (address(answer), answer.authenticated) == (FALSE, True)


def test_no_mutation_of_an_answer_is_taken(keys, server):
    dice = random.Random(1)

    def mutate(reply):
        at = dice.randrange(len(reply))
        changed = bytes([reply[at] ^ dice.randrange(1, 256)])
        return dice.choice(
            [reply[:at] + changed + reply[at + 1 :], reply[: at + 1][: len(reply) - 1], reply + changed]
        )

    def script(query):
        false = server.sign(response(query, FALSE), query)
        return [*(mutate(false) for _ in range(100)), server.sign(response(query), query)]

    server.udp = script
    for _ in range(3):
        answer, counters = resolve(keys, server)
        assert address(answer) == TRUE
        assert counters["ignored_forged"] + counters["ignored_unsigned"] == 100


def test_each_try_is_signed_anew_and_a_late_answer_to_the_first_counts(keys, server, monkeypatch):
    monkeypatch.setattr(module, "WAITS", (0.0002, 0.0002, 1))
    first = server.queries
    server.udp = lambda _: [server.sign(response(first[0]), first[0])] if len(first) == 3 else []
    answer, counters = resolve(keys, server)
    assert (address(answer), counters["retransmitted"], len(set(server.queries))) == (TRUE, 2, 3)


def test_a_refusal_of_the_mac_casts_doubt_on_the_key(keys, server):
    resolver, doubts = Resolver([server.endpoint], keys, timeout=0.2), []
    resolver.keys[server.endpoint].doubt = lambda: doubts.append(1)
    server.udp = lambda query: [refused(query)]

    def complaint():
        with pytest.raises(NoAnswerError) as caught:
            asyncio.run(resolver.resolve(dns.message.make_query(NAME, "A")))
        return str(caught.value)

    eventually(lambda: "an unauthenticated refusal says that the MAC is wrong" in complaint())
    assert doubts == [1]


def test_an_icmp_error_does_not_end_the_wait(keys, serve):
    closed = serve()
    closed.endpoint = free_endpoint("127.2.0.54")
    resolver = Resolver([closed.endpoint], keys, timeout=0.2)
    with pytest.raises(NoAnswerError, match=r"no authenticated answer from .* in 0.2 s; Connection refused"):
        asyncio.run(resolver.resolve(dns.message.make_query(NAME, "A")))
    assert resolver.counters["retransmitted"] == 2 <= resolver.counters["ignored_icmp"]


def test_a_long_answer_is_unauthenticated_only_by_consent(keys, server):
    server.udp = lambda query: [server.sign(response(query, flags=dns.flags.TC), query)]
    answer, _ = resolve(keys, server)
    assert (address(answer), answer.transport, answer.authenticated) == (TRUE, "tcp", True)

    server.tcp = lambda query: [response(query)]
    assert failure(keys, server, allow=[Downgrade.NO_KEY]).reason == "oversize"
    answer, _ = resolve(keys, server, allow=[Downgrade.OVERSIZE])
    assert (address(answer), answer.authenticated, answer.downgrade) == (TRUE, False, Downgrade.OVERSIZE)

    for script in (
        lambda query: [swapped_address(server, query)],
        lambda query: [response(query, name="evil.test")],
        lambda _: [],
    ):
        server.tcp = script
        assert failure(keys, server, allow=list(Downgrade)).reason == "tcp"


def test_the_truncated_answer_played_again_over_tcp_is_not_the_whole_one(keys, server):
    def truncated(query):
        return [server.sign(response(query, flags=dns.flags.TC), query)]

    server.udp, server.tcp = truncated, lambda _: truncated(server.queries[0])
    error = failure(keys, server, allow=list(Downgrade))
    assert error.reason == "tcp" and "truncated there too" in str(error)


def test_without_a_key_nothing_is_sent_but_by_consent(keys, serve):
    legacy = serve(NOWHERE)
    assert failure(keys, legacy, allow=[Downgrade.OVERSIZE]).reason == "no_key"
    assert legacy.queries == []

    def script(query):
        wrong_id = bytes([query[0] ^ 1]) + response(query, FALSE)[1:]
        return [wrong_id, response(query, FALSE, "evil.test"), response(query, flags=dns.flags.TC)]

    legacy.udp, legacy.tcp = script, lambda query: [response(query)]
    answer, counters = resolve(keys, legacy, allow=[Downgrade.NO_KEY])
    assert (address(answer), answer.downgrade, counters["ignored_forged"]) == (TRUE, Downgrade.NO_KEY, 2)


def test_silencing_one_server_gains_no_downgrade_at_another(keys, serve):
    legacy, silent = serve(NOWHERE), serve()
    silent.udp = lambda _: []
    assert failure(keys, legacy, silent, timeout=HASTY, allow=list(Downgrade)).reason == "timeout"
    assert legacy.queries == []


def test_a_server_that_fails_goes_to_the_back(keys, serve):
    broken, working = serve(), serve("127.2.0.54")
    broken.udp = lambda query: [broken.sign(response(query, flags=dns.flags.TC), query)]
    broken.tcp = lambda _: []
    resolver = Resolver([broken.endpoint, working.endpoint], keys, timeout=PATIENT)

    async def twice():
        return [(await resolver.resolve(dns.message.make_query(NAME, "A"))).server for _ in range(2)]

    assert asyncio.run(twice()) == [working.endpoint] * 2
    assert len(broken.queries) == 1


def test_a_key_server_that_is_down_is_named(net, server):
    dead = free_endpoint("127.0.0.9")
    with KeyClient([dead], net.near.trust) as keys:
        error = failure(keys, server)
    assert (error.reason, server.queries) == ("no_key", [])
    assert f"{dead}: Connection refused" in str(error)


# The command


def dig(net, server, *words):
    options = ["--key-server", str(net.near.servers[0]), "--trust", str(net.near.trust), "--timeout", "60"]
    return CliRunner().invoke(app, ["dig", f"@{server.endpoint}", *options, *words], catch_exceptions=False)


def test_dig_says_that_the_answer_is_authenticated(net, server):
    shown = dig(net, server, NAME)
    assert shown.exit_code == 0
    assert f";; ANSWER SECTION:\n{NAME}. 60 IN A {TRUE}\n" in shown.stdout
    assert shown.stdout.endswith(";; PISKES: authenticated, between AS 64502 and 127.0.0.1 in AS 64501\n")
    told = json.loads(dig(net, server, NAME, "--json").stdout)
    assert (told["authenticated"], told["status"], told["key"]["client"]) == (True, "NOERROR", "127.0.0.1")
    assert told["answer"] == [{"name": f"{NAME}.", "ttl": 60, "class": "IN", "type": "A", "data": TRUE}]
    assert server.key(server.queries[-1]).hex() not in json.dumps(told) + shown.output


def test_dig_says_when_it_is_not(net, serve):
    legacy = serve(NOWHERE)
    legacy.udp = lambda query: [response(query)]
    shown = dig(net, legacy, NAME, "--json")
    assert (shown.exit_code, json.loads(shown.stdout)["failure"]) == (1, "no_key")
    assert shown.stderr.endswith("(not_deployed); --allow no-key takes an unauthenticated answer\n")
    shown = dig(net, legacy, NAME, "--allow", "no-key")
    assert shown.stdout.endswith(";; PISKES: NOT AUTHENTICATED: there is no key for the server\n")
    assert json.loads(dig(net, legacy, NAME, "--allow", "no-key", "--json").stdout)["authenticated"] is False


@pytest.mark.parametrize(
    ("words", "question"),
    [
        ("example.test", "example.test. IN A"),
        ("aaaa Example.Test.", "Example.Test. IN AAAA"),
        ("version.bind CH txt", "version.bind. CH TXT"),
        ("mx", "mx. IN A"),
        ("mx any", "mx. IN ANY"),
        (". NS", ". IN NS"),
        ("x.test TYPE65280", "x.test. IN TYPE65280"),
        ("bücher.test", "xn--bcher-kva.test. IN A"),
    ],
)
def test_words_are_read_as_dig_reads_them(words, question):
    assert str(parse_question(words.split()).question[0]) == question


def test_an_address_can_be_looked_up():
    assert str(parse_question([TRUE], reverse=True).question[0]) == "1.2.0.192.in-addr.arpa. IN PTR"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "give the name"),
        ("a.test AAAAA", "'AAAAA' is neither a type nor a class"),
        ("a.test A MX", "one type and one class at most"),
        ("a..test", "'a..test' is not a name"),
        (f"{'a' * 64}.test", "is not a name"),
        ("a.test +short", r"\+short is an option of dig's own"),
        ("a.test AXFR", "zone transfers"),
        ("a.test -x", "'a.test' is not an address"),
        ("a.test @ns.test", "@SERVER: 'ns.test' does not appear to be"),
        ("a.test --timeout nan", "the timeout must be"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_sent(net, server, words, cause):
    with pytest.raises(UserError, match=cause):
        dig(net, server, *words.split())
    assert server.queries == []
