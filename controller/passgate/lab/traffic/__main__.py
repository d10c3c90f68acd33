"""Runs one tool: `python -m passgate.lab.traffic SEARCH_PATH MODULE FUNCTION SECONDS ARGUMENTS_AS_JSON`."""

import importlib
import json
import os
import sys

from passgate.lab.priority import favour
from passgate.lab.traffic.control import Control

if __name__ == "__main__":
    if os.environ.get("PASSGATE_NODE") is None:
        sys.exit("traffic tools run only inside a lab")
    favour(os.getpid())
    search_path, module, function, seconds, arguments = sys.argv[1:]
    sys.path[:] = search_path.split(os.pathsep)  # the caller's, who may have tools of its own
    tool = getattr(importlib.import_module(module), function)
    print(json.dumps(tool(Control(float(seconds)), **json.loads(arguments))))
