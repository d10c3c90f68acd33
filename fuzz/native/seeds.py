"""The first inputs of the C++ targets, made from the tests' vectors and the shipped configs."""

from collections.abc import Callable, Iterable

from fuzz.native import frame_seeds, text_seeds

_MAKERS: dict[str, Callable[[], Iterable[list[bytes]]]] = {
    "click": text_seeds.click,
    "cll": frame_seeds.cll,
    "control": text_seeds.control,
    "dns": frame_seeds.dns,
    "floods": frame_seeds.floods,
    "hosts": frame_seeds.hosts,
    "router": frame_seeds.router,
}
_SEPARATOR = b"=8<="  # between an input's pieces, as in harness.hh


def seeds(target: str) -> Iterable[bytes]:
    """Needs tests/ on the module path."""
    return map(_SEPARATOR.join, _MAKERS[target]())
