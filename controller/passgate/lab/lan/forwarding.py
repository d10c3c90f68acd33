"""A host whose engine only forwards: `python -m passgate.lab.lan.forwarding HOST_DIR ENGINE`."""

import os
import sys
from functools import partial
from pathlib import Path

from passgate.dataplane.engines import find_engine
from passgate.lab.lan.spec import WIRE
from passgate.lan.cll.graph import devices
from passgate.lan.cll.host import run_host
from passgate.lan.cll.settings import Settings


def _config(settings: Settings, mtu: int) -> str:
    return devices(settings, mtu) + "from_wire -> to_stack;\nfrom_stack -> to_wire;\n"


if __name__ == "__main__":
    if os.environ.get("PASSGATE_NODE") is None:
        sys.exit("this protects nothing, and runs only inside a lab")
    folder, engine = sys.argv[1:]
    run_host(Path(folder), Settings(WIRE), find_engine(engine or None), partial(print, flush=True), _config)
