"""The same binary gives the model's results on processors without AVX2, and without AES-NI, under QEMU."""

import platform
import shutil
from dataclasses import dataclass

import pytest

from passgate.dataplane.engines import Engine, find_engine
from vectors.corpus import BY_SETUP, admitting, coding, replaying, setups, stamping
from vectors.runner import assert_plays_as_the_model

KERNELS = {"Nehalem": "openssl", "Westmere": "aesni"}
# All that take a MAC, a cipher or a hot loop.
SETUPS = [
    setups.STAMP,
    stamping.UNUSUAL,
    setups.IN_TRANSIT,
    setups.AT_DESTINATION,
    replaying.DESTINATION_FILTER,
    coding.CODE,
    admitting.ADMIT,
]


@dataclass(frozen=True)
class Emulated(Engine):
    processor: str

    def command(self, *arguments):
        return ["qemu-x86_64", "-cpu", self.processor, *super().command(*arguments)]


@pytest.fixture(params=KERNELS)
def engine(request):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("needs an x86-64 machine with qemu-user")
    return Emulated("builtin", find_engine("builtin").binary, request.param)


def test_the_kernel_is_chosen_for_the_processor(engine, tmp_path):
    config = tmp_path / "state.click"
    config.write_text("require(passgate); state :: PassportState(AS 1); Idle -> Discard;")
    done = engine._finish([*engine.command(config, {}, ["state.crypto"]), "-q"], config)
    assert done.strip() == KERNELS[engine.processor]


@pytest.mark.parametrize("setup", SETUPS, ids=str)
def test_corpus(engine, setup, tmp_path):
    vectors = BY_SETUP[setup]
    frames, times = [vector.frame for vector in vectors], [vector.time for vector in vectors]
    state = setup.state()
    expected = setup.outcomes(frames, times, state), state
    labels = [vector.description for vector in vectors]
    assert_plays_as_the_model(engine, setup, frames, tmp_path, labels, expected, times)
