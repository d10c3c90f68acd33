"""The one corpus of vectors. Each module yields those of one step, for one IP version at a time."""

from dataclasses import replace

from vectors.corpus import (
    admitting,
    coding,
    edges,
    lapsing,
    repairing,
    replaying,
    soundness,
    sparing,
    stamping,
    stripping,
    tampering,
    verifying,
)
from vectors.world import VERSIONS

_MODULES = (
    soundness,
    edges,
    stamping,
    verifying,
    tampering,
    stripping,
    repairing,
    replaying,
    sparing,
    lapsing,
    coding,
    admitting,
)

CORPUS = [
    replace(vector, description=f"IPv{version}: {vector.description}")
    for module in _MODULES
    for version in VERSIONS
    for vector in module.vectors(version)
]

BY_SETUP = {}
for _vector in CORPUS:
    BY_SETUP.setdefault(_vector.setup, []).append(_vector)
