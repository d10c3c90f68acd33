"""The one exception that the command line turns into a message."""


class UserError(Exception):
    """Something that the user can put right. The message is one line, and names the cause."""


def printable(text: str) -> str:
    """Escapes what a name from outside may bring: line ends, a terminal's codes and stray bytes."""
    return "".join(it if it.isprintable() else ascii(it)[1:-1] for it in text)
