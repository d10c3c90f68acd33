"""Nothing that surface.txt lists has gone."""

import re

from compat import surface


def missing(today, *kinds):
    frozen = {subject: words for subject, words in surface.frozen().items() if subject.startswith(kinds)}
    assert frozen
    gone = [subject for subject in frozen if subject not in today]
    # What had to be given may have become optional.
    return gone + [
        f"{subject}: {word}"
        for subject, words in frozen.items()
        for word in words
        if not today.get(subject, set()) & {word, f"[{word}]"}
    ]


def test_commands_keep_their_arguments_and_flags():
    assert missing(surface.commands(), "passgate") == []


def test_no_command_demands_more_than_it_did():
    frozen = surface.frozen()
    demanded = [
        f"{name} {word}"
        for name, words in surface.commands().items()
        for word in words - frozen.get(name, words)
        if not word.startswith("[")
    ]
    assert demanded == []


def test_elements_keep_their_arguments_and_handlers():
    frozen = surface.frozen()
    assert missing(surface.elements(lambda subject: frozen.get(subject, ())), "element") == []


def test_every_element_is_in_the_frozen_config():
    exported = set(re.findall(r"^EXPORT_ELEMENT\((\w+)\)", surface.SOURCES, re.MULTILINE))
    assert exported == set(re.findall(r":: (\w+)\(", surface.ELEMENTS))


def test_configs_topologies_and_experiments_keep_their_names():
    assert missing(surface.bundled(), "config", "topologies", "experiments") == []


def test_python_names_stay():
    assert missing(surface.python(surface.frozen()), "python") == []


def test_what_the_manual_imports_is_there():
    shown = surface.imported()
    assert "running_lab" in shown["python passgate.lab.launch"]
    assert surface.python(shown) == shown
    assert surface.python({"python passgate.errors": {"UserError", "Gone"}}) == {
        "python passgate.errors": {"UserError"}
    }


def test_a_loss_would_be_noticed():
    today = surface.commands()
    today["passgate run"].remove("[--quick]")
    del today["passgate mode"]
    assert missing(today, "passgate") == ["passgate mode", "passgate run: [--quick]"]
