"""PISKES for programs: datagrams that prove their sender on the first packet (docs/piskes-hosts.md).

with KeyClient(["192.0.2.1"], Path("ca.pem")) as keys, Socket(keys) as client:
    client.send(b"hello", ("198.51.100.7", 4000))
    print(client.receive(timeout=2).data)
"""

from passgate.piskes.client import KeyClient, NoKeyError, NotDeployedError
from passgate.piskes.delegation import Delegation, read_token
from passgate.piskes.hosts.datagrams import Authenticator, Datagram
from passgate.piskes.hosts.errors import ErrorChecker
from passgate.piskes.hosts.guards import RejectedError
from passgate.piskes.hosts.sockets import Socket
from passgate.wire.piskes.hierarchy import HOSTS

__all__ = [
    "HOSTS",
    "Authenticator",
    "Datagram",
    "Delegation",
    "ErrorChecker",
    "KeyClient",
    "NoKeyError",
    "NotDeployedError",
    "RejectedError",
    "Socket",
    "read_token",
]
