"""The runner's judgement, on a stand-in that prints and ends as libFuzzer does."""

import sys

import pytest

from fuzz import targets
from fuzz.__main__ import fuzz_all, main
from fuzz.run import run

STAND_IN = """
import os, signal, sys, time
prefix = sys.argv[1].partition("=")[2]
def say(*lines): print(*lines, sep="\\n", flush=True)
def save(name): say(f"artifact_prefix='{prefix}'; Test unit written to {prefix}{name}")
def stop(*_): say("stat::number_of_executed_units: 1234"); os._exit(0)
def abort(*_): save("crash-1"); os._exit(77)
def start(): say("#2\\tINITED cov: 5 ft: 5", "#9\\tNEW    cov: 17 ft: 20")
def spin():
    while True: pass
signal.signal(signal.SIGUSR1, stop)
signal.signal(signal.SIGABRT, abort)
"""
BRIEF = 0.05


@pytest.fixture
def target(tmp_path):
    def make(behaviour, name="sample"):
        (script := tmp_path / f"{name}.py").write_text(STAND_IN + behaviour)
        made = targets.Target(name, (sys.executable, "-S", str(script)), tmp_path / name)
        targets.sow(made, [b"seed"])
        return made

    return make


def test_a_run_lasts_for_its_processor_time_however_long_it_waits(target):
    sleeper = target("start(); time.sleep(0.5); say('awake'); spin()")
    result = run(sleeper, 0.2)
    assert (result.failure, result.inputs, result.coverage) == ("", 1234, 17)
    assert result.seconds >= 0.2
    assert "awake" in sleeper.log.read_text()


@pytest.mark.parametrize(
    ("behaviour", "failure", "finding"),
    [
        ("start(); say('SUMMARY: AddressSanitizer: overflow'); abort()", "AddressSanitizer", "crash-1"),
        ("say(' === Uncaught Python exception: ===', 'KeyError: 3'); abort()", "KeyError: 3", "crash-1"),
        ("signal.signal(signal.SIGUSR1, signal.SIG_IGN); start(); spin()", "one input took", "crash-1"),
        ("start(); say('Running: it'); save('slow-unit-1'); spin()", "one input took", "slow-unit-1"),
        ("start(); os.kill(os.getpid(), signal.SIGKILL)", "it died with status -9", None),
        ("import absent", "No module named 'absent'", None),
        ("start()", "it ended before its time", None),
        ("say('#2 INITED'); spin()", "it covered nothing", None),
    ],
)
def test_a_failure_is_named_with_the_command_that_reproduces_it(target, behaviour, failure, finding):
    failing = target(behaviour)
    result = run(failing, 60 if "spin" not in behaviour else BRIEF, input_seconds=0.3)
    assert failure in result.failure
    assert result.finding == (finding and failing.directory / finding)
    assert (f"sample.py {result.finding}" in str(result)) == bool(finding)


def test_an_input_that_only_waited_for_the_processor_is_no_finding(target):
    assert run(target("if prefix: start(); save('slow-unit-1'); spin()"), BRIEF).failure == ""


def test_one_target_that_never_ran_fails_the_whole_run(target, tmp_path, capsys):
    sound, absent = target("start(); spin()"), targets.Target("absent", (str(tmp_path / "absent"),), tmp_path)
    assert fuzz_all([sound], BRIEF, 1) == 0
    assert fuzz_all([absent, sound], BRIEF, 2) == 1
    printed = capsys.readouterr().out
    assert printed.count("1,234 inputs") == 2
    assert "FAILED: it never ran" in printed
    assert printed.endswith("Failed: absent\n")


@pytest.mark.parametrize("arguments", [["nonesuch"], ["--seconds", "0"], ["--jobs", "-1"]])
def test_a_wrong_argument_is_refused(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert arguments[-1] in capsys.readouterr().err
