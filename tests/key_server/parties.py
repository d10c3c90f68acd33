"""The hosts of the two ASes, the keys that they should get, and a connection without the client."""

import json
import socket
import ssl
from ipaddress import ip_address
from pathlib import Path

import pytest

from passgate.piskes.client import RefusedError, Wanted
from passgate.wire.piskes.epochs import Schedule
from passgate.wire.piskes.hierarchy import DNS

DATA = Path(__file__).parents[1] / "piskes/data"
DAY = 86400
ALICE, EVE, BOB, SERVICE = map(ip_address, ["127.0.0.1", "127.0.0.66", "127.2.0.9", "127.2.0.53"])
TO_BOB = Wanted.to_host(BOB, DNS)
DELEGATE = [{"address": SERVICE, "protocols": ["dns"]}]


def level1(issuer, subject, protocol=DNS, ahead=0, length=DAY):
    """From the issuer's secret, without any server."""
    schedule = Schedule(issuer.asn, length)
    epoch = schedule.epoch(schedule.index(subject.asn, issuer.clock() + ahead))
    return issuer.credentials.secret.secret_value(protocol, epoch).level1(subject.asn)


def alices_key(world, **options):
    return level1(world.b, world.a, **options).host_host(DNS, BOB, ALICE)


def refusal(client, wanted, at=None):
    with pytest.raises(RefusedError) as caught:
        client.get(wanted, at)
    return caught.value.reason


def connect(certified, stack, version=ssl.TLSVersion.TLSv1_3):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.maximum_version = version
    context.load_verify_locations(certified.trust)
    address, port = certified.servers[0]
    plain = stack.enter_context(socket.create_connection((str(address), port), 20))
    link = stack.enter_context(context.wrap_socket(plain, server_hostname=str(address)))
    return stack.enter_context(link.makefile("rwb"))


def say(stream, line):
    stream.write(line)
    stream.flush()
    return json.loads(stream.readline())
