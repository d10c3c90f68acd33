"""A network namespace for one function. Tests need the mark `lab`."""

import ctypes
import subprocess
from concurrent.futures import ThreadPoolExecutor

CLONE_NEWNET = 0x40000000


def shell(script):
    return subprocess.run(["sh", "-ec", script], check=True, stdout=subprocess.PIPE, text=True).stdout


def in_new_namespace(work, *arguments):
    """Only a thread moves, and the namespace ends with it."""

    def enter():
        assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
        work(*arguments)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(enter).result()
