"""A config that is too large, or expands without bounds, gets a line that names the limit."""

from pathlib import Path

import pytest

from support.memory import run_capped
from support.workbench import write_config


def layers(count, first, each):
    """Classes c0 to cN, where `each` uses the one before under the name of a percent sign."""
    bodies = [first, *(each.replace("%", f"c{number}") for number in range(count))]
    return "".join(f"elementclass c{number} {{ {body} }}\n" for number, body in enumerate(bodies))


def variables(leaf, text):
    levels = "".join(f"define($v{n + 1} {text.replace('%', f'${{v{n}}}')});" for n in range(8))
    return f"define($v0 {leaf}); {levels} Idle -> ToDump($v8);"


def names(letter, count):
    return ", ".join(f"{letter}{number}" for number in range(count))


THROUGH = "input -> output"
MANY = names("a", 300)
TOO_LARGE = {
    "bytes": (" " * (4 << 20) + ";", "4194304 bytes"),
    "tokens": (";" * (4 << 20), "expanded text"),
    "elements": ("Idle;" * 10_001, "10000 elements"),
    "connections": ("a :: Idle;" + "a -> a;" * 40_001, "40000 connections"),
    "doubling classes": (layers(60, "Idle", "%; %") + "c60;", "10000 elements"),
    "doubling empty classes": (layers(60, "", "%; %") + "c60;", "10000 elements"),
    "a tower of classes": (layers(5000, "Idle", "%") + "c5000;", "the limit is 100"),
    "doubling paths": (
        layers(1, "input -> output; input -> output", "input -> % -> % -> % -> % -> % -> % -> output")
        + "Idle"
        + " -> c1" * 10
        + " -> Discard;",
        "1000000 passages",
    ),
    "a long passage": (layers(0, THROUGH, "") + "Idle" + " -> c0" * 600 + " -> Discard;", "over 1000 ports"),
    "each to each": (
        f"{MANY} :: Idle; {MANY} -> {{ {THROUGH} }} -> {MANY};",
        "40000 connections",
    ),
    "growing variables": (variables("x" * 100, "%" * 100), "expanded text"),
    "empty variables": ("define($e);" + variables("x" + "$e" * 100_000, "%" * 100), "expanded text"),
    "growing arguments": (layers(50, "$a | Idle($a)", "$a | %($a$a$a)") + "c50(x);", "expanded text"),
    "shared arguments": (f"{names('a', 5000)} :: Idle({'x' * 2**20});", "expanded text"),
    "commas": (f"Idle({',' * 3_000_000});", "expanded text"),
    "long names": (f"{'n' * 2**20} :: {{ {names('a', 5000)} :: Idle; }};", "expanded text"),
    "parameters": (f"elementclass c {{ {names('$p', 257)} | }}", "256 parameters"),
    "an endless library": ("require(library /dev/zero);", "4194304 bytes"),
    "a library of itself": ("require(library ./test.click);", "256 files"),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_a_config_past_a_limit(builtin, case):
    text, limit = TOO_LARGE[case]
    done = run_capped([*builtin.command(write_config(text)), "-q"], 256)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert limit in done.stderr


def test_a_config_at_the_limits_loads(builtin):
    padding = f"/*{' ' * 4_000_000}*/"
    text = padding + layers(99, "Idle", "%") + "c99;" + "Idle -> Queue -> Discard;" * 3250
    done = run_capped([*builtin.command(write_config(text), handlers=["list"]), "-q"], 256)
    assert (done.returncode, done.stdout.split()[0]) == (0, "9751")


def test_an_endless_config(builtin):
    done = run_capped(builtin.command(Path("/dev/zero")), 64)
    assert (done.returncode, done.stderr) == (1, "/dev/zero: a config is limited to 4194304 bytes\n")
