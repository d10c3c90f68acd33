"""Where the build puts the engine, the Click packages, the configs and the topologies."""

from pathlib import Path

BUNDLE = Path(__file__).parent / "_bundle"
CONFIGS = BUNDLE / "configs"
TOPOLOGIES = BUNDLE / "topologies"
