"""The packets of packets.toml, by name."""

import tomllib
from pathlib import Path

FROZEN = {
    name: bytes.fromhex(text)
    for name, text in tomllib.loads(Path(__file__).with_name("packets.toml").read_text()).items()
}
