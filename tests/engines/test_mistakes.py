"""Every engine refuses a bad config, with one line that has the file, the line and the cause."""

import re
from pathlib import Path

import pytest

from passgate.bundle import CONFIGS
from passgate.errors import UserError
from support.engines import engine_or_skip
from support.workbench import write_capture, write_config

# Each is the second line of its config, with a pattern for the cause.
MISTAKES = {
    "syntax": ("Idle -> -> Discard;", "syntax error near '->'"),
    "unknown class": ("Idle -> Nonsense -> Discard;", "'Nonsense'"),
    "undeclared element": ("Idle -> nowhere;", "undeclared element 'nowhere'"),
    "redeclaration": ("a :: Idle; a :: Idle;", "redeclaration of element 'a'"),
    "class as a name": ("Print :: Idle;", "'Print'"),
    "package not required": ("Idle -> CaptureCheck -> Discard;", "'CaptureCheck'"),
    "unknown package": ("require(nonsense);", "package 'nonsense"),
    "unknown library": ("require(library nonsense.click);", "library 'nonsense.click' not found"),
    "defined twice": ("define($a 1, $a 2);", r"parameter '\$a'"),
    "parameter default": ("elementclass A { $a=1 | }", "expected|syntax error"),
    "missing parameter": ("elementclass A { SIZE $a | } a :: A;", "SIZE: required|no match for 'A"),
    "extra parameter": ("elementclass A { $a | } a :: A(1, 2);", "too many|no match for 'A"),
    "compound port": ("elementclass A { input -> Discard } Idle -> [1] a :: A;", "input"),
    "bad number": ("Idle -> q :: Queue(many) -> Discard;", "q :: Queue: CAPACITY: .*number"),
    "empty variable": ("define($size); Idle -> Queue($size) -> Discard;", "empty variable|CAPACITY: "),
    "unset variable": ("Idle -> q :: Queue($size) -> Discard;", "q :: Queue: CAPACITY: "),
    "unknown keyword": ("Idle -> q :: Queue(SIZE 1) -> Discard;", "q :: Queue: SIZE: unknown argument"),
    "extra argument": ("Idle -> q :: Queue(1, 2) -> Discard;", "q :: Queue: too many arguments"),
    "missing argument": ("FromDump -> Discard;", "FILENAME: required argument missing"),
    "bad rate": ("Idle -> BandwidthRatedUnqueue(fast) -> Discard;", "RATE: "),
    "bad pattern": ("Idle -> Classifier(12/080) -> Discard;", "pattern"),
    "too few patterns": ("Idle -> c :: Classifier(-) -> Idle; c [1] -> Idle;", "need 2 arguments"),
    "too few tickets": ("Idle -> StrideSched(1, 2) -> Discard;", "need 1 arguments"),
    "missing file": ("FromDump(absent.pcap) -> Discard;", "absent.pcap: No such file"),
    "not a capture": ("FromDump(test.click) -> Discard;", "not a (tcpdump|classic pcap) file"),
    "missing device": ("Idle -> ToDevice(absent0, METHOD LINUX);", "absent0|not permitted"),
    "socket file exists": ("ControlSocket(UNIX, test.click);", "Address already in use; .* remove it"),
    "unused port": ("Idle -> q :: Queue;", "'q :: Queue' output 0 unused"),
    "no such port": ("Idle -> c :: Null -> Idle; c [1] -> Idle;", "'c :: Null'"),
    "pull to push": (
        "Idle -> a :: Queue -> b :: Queue -> Idle;",
        "'a :: Queue' pull output 0 connected to 'b",
    ),
    "push to pull, indirectly": ("Idle -> Tee -> Null -> Unqueue -> Idle;", "push .*pull|pull .*push"),
    "push output reused": ("Idle -> t :: Tee -> Discard; t -> Discard;", "reuse of 't :: Tee' push output 0"),
    "pull input reused": ("Idle -> u :: Unqueue -> Idle; Idle -> u;", "reuse of 'u :: Unqueue' pull input 0"),
    "our element": ("require(passgate); s :: PassportState(AS x);", "s :: PassportState: AS: "),
    "wrong element": ("require(passgate); i :: Idle -> PassportStrip(i) -> i;", "STATE: "),
}

# Click takes these, but builtin would not give them Click's meaning.
BEYOND_THE_SUBSET = {
    "class": ("Idle -> Print -> Discard;", "no element class 'Print'"),
    "many to many": ("Idle => Discard;", "does not know '=>'"),
    "group": ("Idle -> (Null) -> Discard;", "does not know element groups"),
    "negation": ("Idle -> Classifier(!0/00) -> Discard;", "expected OFFSET/HEX"),
    "contradiction": ("Idle -> Classifier(2/6162 3/61) -> Discard;", "can never match"),
    "pull loop": ("s :: PrioSched -> Discard; Idle -> Queue -> s; s -> [1] s;", "pulls from a loop"),
    "overloading": ("elementclass A { || $a | }", r"does not know '\|\|'"),
    "rate without a unit": ("Idle -> BandwidthRatedUnqueue(1000) -> Discard;", "expected a rate"),
    "standard output": ("Idle -> ToDump(-);", "expected the path of a file"),
    "compression": ("Idle -> ToDump(out.pcap.gz);", "does not compress"),
    "variable in terms of itself": ("define($a $a); Idle -> ToDump($a);", "in terms of itself"),
}


def assert_refused(engine, text, cause, place="test.click:2"):
    with pytest.raises(UserError) as refusal:
        engine.check(write_config(f"// A mistake follows.\n{text}\n"))
    assert re.fullmatch(f"(\\./)?{place}: .*({cause}).*", str(refusal.value))


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake(engine, mistake):
    assert_refused(engine, *MISTAKES[mistake])


@pytest.mark.parametrize("feature", BEYOND_THE_SUBSET)
def test_builtin_refuses_what_it_does_not_know(builtin, feature):
    assert_refused(builtin, *BEYOND_THE_SUBSET[feature])


@pytest.mark.parametrize(
    ("body", "cause"),
    [("Idle -> Queue(x) -> Idle", "CAPACITY"), ("Idle -> Queue -> Queue -> Idle", "connected")],
)
def test_a_mistake_in_a_library_is_placed_there(engine, body, cause):
    write_config(f"\n\nelementclass Part {{ {body} }}", "part.click")
    assert_refused(engine, "require(library part.click); part :: Part;", cause, place="part.click:3")


def test_a_wrong_argument_to_a_shipped_port_is_placed_in_the_users_file(engine):
    example = (CONFIGS / "border-router.click").read_text()
    line = example[: example.index("provider ::")].count("\n") + 1
    write_config(example.replace("RELATION provider", "RELATION upstream"), "mine.click")
    with pytest.raises(UserError, match=rf"mine.click:{line}: provider/verify .*'upstream' is not one of"):
        engine.check(Path("mine.click"))


@pytest.mark.parametrize(
    "text",
    ["Idle -> Queue(1", 'Idle -> Queue(")', "a :: {", "a :: " + "{" * 5000, "Idle [", "Idle -> \0", "$"],
)
def test_builtin_survives_an_unfinished_config(builtin, text):
    assert_refused(builtin, text, "expected|syntax error|too deeply", place="test.click:[23]")


@pytest.mark.upstream
def test_a_mismatch_is_placed_in_a_config_that_builtin_cannot_read():
    text = "Idle -> Print -> c :: Queue -> d :: Queue -> Idle;"
    assert_refused(engine_or_skip("click"), text, "pull")


def test_a_missing_handler_is_named(engine):
    write_capture("in.pcap", [])
    with pytest.raises(UserError, match=r"^test\.click: no 'end\.absent' handler$"):
        engine.run(write_config("FromDump(in.pcap, STOP true) -> end :: Discard"), handlers=["end.absent"])
