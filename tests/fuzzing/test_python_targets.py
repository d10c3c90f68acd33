"""Every Python target takes its seeds, and seeded mutations of them. This needs no atheris."""

from random import Random

import pytest

from fuzz import targets
from fuzz.python.mutation import mutated
from fuzz.python.parsers import Parsers, load

MUTATIONS = 60  # for each parser


@pytest.mark.parametrize("name", targets.python_names())
def test_only_documented_errors_escape(name):
    parsers = load(name)
    every_seed = parsers.seeds()
    for number, (check, _, _) in enumerate(parsers.checks):
        seeds, random = [it for it in every_seed if it[0] == number], Random(check.__name__)
        assert sum(map(parsers.feed, seeds)), f"{check.__name__} takes none of its seeds"
        for _ in range(MUTATIONS):
            parsers.feed(mutated(random, random.choice(seeds)))


def test_an_undocumented_error_is_a_finding():
    parsers = Parsers()
    parsers.add(list, ValueError)(lambda data: 1 // int(data))
    assert (parsers.feed(b"\0" + b"1"), parsers.feed(b"\0one")) == (True, False)
    with pytest.raises(ZeroDivisionError):
        parsers.feed(b"\0" + b"0")
