"""The Python library by itself, and its client against a scripted guard on loopback."""

import random
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

import gmpy2
import pytest

from passgate.bench import puzzles as suite
from passgate.errors import UserError
from passgate.lan.puzzles import calibration, reversal, roots
from passgate.lan.puzzles.client import Offer, ask
from passgate.lan.puzzles.payment import fault, is_right, pay
from passgate.lan.puzzles.udp import Place
from passgate.wire.lan.puzzle import FACTORS, Alert, Freshness, Payment, Request, Scheme, hard_prime

REQUEST = Request(b"golden", ("192.0.2.9", 4000), ("192.0.2.1", 53))
OLD, CURRENT = b"\1" * 32, b"\2" * 32


def test_the_primes_have_the_bit_lengths_of_table_4_1():
    lengths = [hard_prime(difficulty).bit_length() for difficulty in FACTORS]
    assert lengths == [264, 520, 776, 1031, 1547, 2058, 3084, 4106, 6155, 8206]


@pytest.mark.parametrize("difficulty", FACTORS)
def test_each_is_prime_by_proths_theorem(difficulty):
    p = hard_prime(difficulty)
    witness = next(a for a in range(3, 99) if gmpy2.jacobi(a, p) == -1)
    assert gmpy2.powmod(witness, p // 2, p) == p - 1


@pytest.mark.parametrize("difficulty", [256, 512, 768, 1024])
def test_the_search_finds_the_listed_prime(difficulty):
    assert roots.find_hard_prime(difficulty) == hard_prime(difficulty)


@pytest.mark.parametrize("difficulty", [256, 768])
def test_both_methods_give_the_same_root(difficulty):
    for seed in (bytes([n]) for n in range(12)):
        root = roots.solve(seed, difficulty)
        assert root == roots.solve(seed, difficulty, roots.cipolla)
        assert roots.verify(seed, difficulty, root)
        p = hard_prime(difficulty)
        assert not any(roots.verify(seed, difficulty, wrong) for wrong in (0, root + 1, root + p, -root))


def test_a_hash_reversal_needs_all_its_bits():
    answer = reversal.solve(b"seed", 10)
    assert reversal.zero_bits(b"seed", answer) >= 10
    assert all(reversal.zero_bits(b"seed", n.to_bytes(8)) < 10 for n in range(int.from_bytes(answer)))


@pytest.mark.parametrize(("scheme", "difficulty"), [(Scheme.SQRT, 512), (Scheme.HASH, 14)])
def test_an_answer_is_good_for_one_request_server_difficulty_and_beacon(scheme, difficulty):
    paid = pay(REQUEST, scheme, difficulty, beacon=OLD)
    assert fault(REQUEST, paid, difficulty, [CURRENT, OLD]) is None
    assert fault(REQUEST, paid, difficulty, [CURRENT]) == "puzzle_stale"
    assert fault(REQUEST, paid, difficulty + 1, [OLD]) == "puzzle_terms"
    assert fault(REQUEST, replace(paid, epoch=0x02020202), 0, [CURRENT]) == "puzzle_wrong"
    assert not is_right(replace(REQUEST, data=b"Golden"), paid, OLD)
    assert not is_right(replace(REQUEST, server=("192.0.2.2", 53)), paid, OLD)
    assert not is_right(REQUEST, replace(paid, difficulty=scheme.difficulties[0]), OLD)


def test_golden_messages():
    assert pay(REQUEST, Scheme.SQRT, 256, beacon=OLD, attempt=3).attach(REQUEST.data, 58).hex() == (
        "676f6c64656e00000006316317489a9f284b423d4a5ee4fd11a3ad977559e48b47cb2b6d926ec1a3865c"
        "0006010001010101010103015047505a"
    )
    assert pay(REQUEST, Scheme.HASH, 12).attach(REQUEST.data).hex() == (
        "676f6c64656e00000000000025ac0006000c00000000020000015047505a"
    )
    alert = Alert(Scheme.SQRT, Freshness.CHALLENGE, 2, 1024, 1472, 7, b"TAGTAGTA", b"\xcc" * 32)
    assert alert.encode().hex() == "5047504101010202040005c0000000075441475441475441" + "cc" * 32


def test_mutated_messages_are_read_or_refused():
    chance = random.Random(3)
    message = pay(REQUEST, Scheme.HASH, 4).attach(REQUEST.data)
    alert = Alert(Scheme.HASH, Freshness.NONE, 1, 9, 0, 0, bytes(8)).encode()
    for _ in range(2000):
        data = bytearray(chance.choice([message, alert]))
        data[chance.randrange(len(data))] = chance.choice([0, 1, 2, 255])
        data = bytes(data[chance.choice([0, 0, chance.randrange(len(data))]) :])
        if found := Alert.decode(data):
            assert found.encode() == data
        with suppress(ValueError):
            request, paid = Payment.detach(data)
            assert data.startswith(request)
            assert paid is None or data.endswith(paid.answer + paid.footer(request))


@contextmanager
def scripted(respond):
    """`respond` gets each request with its payment, and gives the datagrams to send back."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        sizes = []

        def serve():
            while (got := server.recvfrom(9000))[0]:
                data, paid = Payment.detach(got[0])
                sizes.append(len(got[0]))
                for reply in respond(Request(data, got[1], server.getsockname()), paid):
                    server.sendto(reply, got[1])

        thread = threading.Thread(target=serve)
        thread.start()
        with Place.parse("test", f"127.0.0.1:{server.getsockname()[1]}").connected() as connection:
            try:
                yield connection, sizes
            finally:
                connection.send(b"")
                thread.join()


def alert_for(request, **terms):
    return replace(Alert(Scheme.SQRT, Freshness.NONE, 1, 256, 0, 0, request.tag), **terms)


def test_a_client_pays_nothing_to_an_idle_guard():
    with scripted(lambda request, _: [request.data.upper()]) as (connection, _):
        done = ask(connection, b"hello", Offer(timeout=20))
    assert (done.reply, done.bids) == (b"HELLO", [])


def test_a_client_backs_off_to_its_limit_and_gives_up():
    with scripted(lambda *_: []) as (connection, _):
        done = ask(connection, b"hello", Offer(difficulty=256, max_difficulty=768, bids=4, timeout=0.01))
    assert (done.reply, done.bids) == (None, [256, 512, 768, 768])


def test_alerts_raise_the_payment_but_only_within_the_offer():
    def respond(request, paid):
        if paid.scheme is Scheme.INQUIRY:
            forged = [{"difficulty": 8192}, {"scheme": Scheme.HASH, "difficulty": 9}, {"padding": 9000}]
            forged += [{"freshness": Freshness.CHALLENGE}, {"tag": bytes(8), "difficulty": 1024}]
            honest = {"difficulty": 768, "padding": 900, "copies": 2}
            return [alert_for(request, **terms).encode() for terms in (*forged, honest)]
        return [b"served"] if is_right(request, paid) else []

    with scripted(respond) as (connection, sizes):
        done = ask(connection, b"hello", Offer(difficulty=256, max_difficulty=1024, timeout=5))
    assert (done.reply, done.bids, sizes) == (b"served", [768], [72, 900, 900])


def test_a_request_without_room_for_its_payment_is_refused():
    with scripted(lambda *_: []) as (connection, sizes), pytest.raises(UserError, match="exceed 1472 bytes"):
        ask(connection, bytes(1300))
    assert not sizes


def test_the_suite_judges_by_the_worst_prime_and_shows_the_thesis():
    costs = {"verify": 10, "refuse": 5, "squaring": 6, "hashing": 4, "mueller": 1e6, "cipolla": 3e6}
    times = {f"{task}-{n}": [cost] for task, cost in costs.items() for n in FACTORS}
    times |= {"hash-try": [1], "hash-verify": [1]}
    findings = suite.judge(times)
    assert [claim.holds for claim in findings.claims] == [True, True, True]
    assert {figure.name: figure.value for figure in findings.figures}["puzzle-8206-squarings-thesis"] == 24430
    assert [claim.holds for claim in suite.judge(times | {"verify-768": [16]}).claims] == [True, False, True]


def test_the_timed_program_gives_what_the_suite_reads():
    assert len(suite.judge(calibration.time_core(1, peers=True)).figures) == 60
    assert len(suite.time_listener(2)) == 2
