"""Tells a server which site is wanted, encrypted, in the first packet and with no handshake.

This is what the paper proposes for TLS's server name. On a server to which `hosts` is delegated, and on a
client in any AS that has PISKES:

    python first_packet_encryption.py serve 198.51.100.7 4433 --key-server 198.51.100.1 --trust ca.pem \\
        --token-file hosts.token
    python first_packet_encryption.py ask 198.51.100.7 4433 --key-server 192.0.2.1 --trust ca.pem

In a lab, PASSGATE_KEY_SERVER, PASSGATE_TRUST and PASSGATE_TOKEN_FILE stand in for the options.

Networks on the way see the addresses and the length. The two ASes can read everything, and so can whoever
learns the server's AS's secret later: there is no forward secrecy.
"""

import argparse
import os
import sys
from ipaddress import ip_address
from pathlib import Path

from passgate.errors import UserError
from passgate.piskes import HOSTS, Delegation, KeyClient, Socket, read_token

NAME_BYTES = 255  # padding hides the name's length
PATIENCE = 60  # seconds


def serve(options: argparse.Namespace) -> None:
    """Answers one request. It derives the client's key on the fly, and asks nobody about that client."""
    token = read_token(options.token_file) if options.token_file else None
    with (
        Delegation(options.key_server, options.trust, [HOSTS], token=token) as secrets,
        Socket(secrets, (options.address, options.port)) as server,
    ):
        print(f"listening on port {server.address[1]}", flush=True)
        while not (request := server.receive(PATIENCE)).sealed:
            pass  # authentic, but anyone may have read it
        name = request.data.rstrip(b"\0")
        print(f"{request.source[0]} in AS {request.asn} asks for {name.decode(errors='replace')!r}")
        server.reply((b"welcome to " + name).ljust(2 * NAME_BYTES, b"\0"), request)


def ask(options: argparse.Namespace) -> None:
    if len(name := os.fsencode(options.name)) > NAME_BYTES:
        raise UserError(f"a name has at most {NAME_BYTES} bytes")
    with KeyClient(options.key_server, options.trust) as keys, Socket(keys) as client:
        client.send(name.ljust(NAME_BYTES, b"\0"), (options.address, options.port), seal=True)
        # Any host with PISKES could write to this socket, in its own name.
        while (reply := client.receive(PATIENCE)).source != (options.address, options.port):
            pass
        print(reply.data.rstrip(b"\0").decode(errors="replace"))


def address(text: str) -> str:
    return str(ip_address(text))


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("role", choices=["serve", "ask"])
    parser.add_argument("address", type=address, help="the server's")
    parser.add_argument("port", type=int)
    parser.add_argument("--name", default="private.example", help="the site to ask for")
    servers, trust = os.environ.get("PASSGATE_KEY_SERVER", "").split(), os.environ.get("PASSGATE_TRUST")
    parser.add_argument("--key-server", action="append", required=not servers, help="one of this AS's")
    parser.add_argument("--trust", type=Path, default=trust, required=not trust, help="the CA's certificate")
    token_file = os.environ.get("PASSGATE_TOKEN_FILE") or None
    parser.add_argument("--token-file", type=Path, default=token_file, help="the server's, as a delegate")
    options = parser.parse_args(arguments)
    options.key_server = options.key_server or servers
    try:
        (serve if options.role == "serve" else ask)(options)
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
