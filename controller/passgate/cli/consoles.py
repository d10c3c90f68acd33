"""Rich consoles that print text as it is. A file's name may look like markup, or like an emoji's code."""

from rich.console import Console


def for_tables() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


def for_notes() -> Console:
    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
