"""The samples and tests that docs/compatibility.md names are there."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
NAMED = re.findall(
    r"`((?:configs|controller|core|experiments|tests|topologies)/[^`:]*)(?:::(\w+))?`",
    (ROOT / "docs/compatibility.md").read_text(),
)


def test_the_paths_and_test_names_exist():
    assert len(NAMED) > 30
    assert [path for path, _ in NAMED if not (ROOT / path).exists()] == []
    assert [name for path, name in NAMED if name and f"def {name}(" not in (ROOT / path).read_text()] == []
