"""Where the build puts the engine, the Click packages, the configs and the topologies."""

from pathlib import Path

BUNDLE = Path(__file__).parent / "_bundle"
CONFIGS = BUNDLE / "configs"
TOPOLOGIES = BUNDLE / "topologies"


def build_command() -> str:
    """What a user runs to fill the bundle anew, as after installing Click."""
    if (BUNDLE.parents[2] / "CMakeLists.txt").exists():
        return "make"
    return "pip install --force-reinstall --no-deps --no-cache-dir PASSGATE_GIT_URL_OR_SDIST"
