"""The two small programs between the controller and ExaBGP. Run by path, so nothing else is imported.

    controller --starts--> `speak`, which becomes ExaBGP --starts--> `relay`

ExaBGP talks only to a process that it starts. The relay gives its own standard input and output to
the controller, so no byte is copied twice, and lives as long as the controller keeps its connection.
"""

import ctypes
import os
import signal
import socket
import sys

_PR_SET_PDEATHSIG = 1


def speak(controller_pid: int, config: str) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() == controller_pid:  # else it died before the line above
        os.execv(sys.executable, [sys.executable, "-P", "-m", "exabgp", "server", config])


def relay(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        socket.send_fds(connection, [b"."], [sys.stdin.fileno(), sys.stdout.fileno()])
        # With ExaBGP holding the only write end and the controller the only read end, each sees the other go.
        os.close(sys.stdin.fileno())
        os.close(sys.stdout.fileno())
        connection.recv(1)
    os._exit(0)


if __name__ == "__main__":
    if sys.argv[1] == "speak":
        speak(int(sys.argv[2]), sys.argv[3])
    else:
        relay(os.environ["PASSGATE_RELAY_SOCKET"])
