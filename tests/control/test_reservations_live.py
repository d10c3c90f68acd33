"""Reservations across a legacy AS, with real BIRD, ExaBGP and the builtin engine."""

import json
import re
import subprocess
from ipaddress import ip_address

import pytest

from control.network import PASSGATE, line_of_routers, wait_for
from passgate.control.state import load_or_create_identity
from passgate.dataplane.controlsocket import ControlSocket
from passgate.wire import reservation as wire
from passgate.wire.keys import RESERVATION_SALT, derive
from support.pings import count_replies

pytestmark = pytest.mark.lab

FLOWS = [("10.1.5.1", "10.3.5.1"), ("2001:db8:1:5::1", "2001:db8:3:5::1")]
OWNER = "fpac = { refresh_seconds = 5, rekey_seconds = 1, drain_seconds = 0.5 }\n" + "".join(
    f'[[reservation]]\nnumber = 7\nsource = "{source}"\ndestination = "{destination}"\nrate = "500kbps"\n'
    for source, destination in FLOWS
)


def all_active(status):
    return [(it.state, [hop.state for hop in it.hops]) for it in status.reservations] == [
        ("active", ["admitted"])
    ] * 2


def secrets_in(capture, a, b):
    """Reads the IPv4 requests with a's private value, as nobody on the link can."""
    ours, theirs = (load_or_create_identity(it.directory / "state", it.asn).new for it in (a, b))
    key = derive(a.asn, ours, b.asn, theirs.public, RESERVATION_SALT).stamp
    addresses = [ip_address(it.endpoints[0]) for it in (a, b)]
    requests = re.findall(rb"PGRS\x01..." + re.escape(a.asn.to_bytes(4)) + rb".{138}", capture, re.S)
    return {
        it.raw for sealed in requests for it in wire.unseal(key, sealed, *addresses).reservation.secrets if it
    }


def test_secrets_cross_a_legacy_as_unseen_and_rekeys_and_restarts_lose_nothing():
    with line_of_routers(fpac=True) as (a, legacy, b):
        for source, destination in FLOWS:
            a.run(f"ip address add {source} dev lo")
            b.run(f"ip address add {destination} dev lo")
        legacy.start_capture("to1")
        a.start_controller(extra=OWNER)
        b.start_controller(extra='fpac.capacity = "1Mbps"')
        a.wait_status(all_active)
        b.wait_status(lambda status: status.ready and status.peers[0].confirmed)

        # Pings, until each reservation has been through both of its epochs again.
        target, count = a.wait_status(bool).counters["secrets_used"] + 5, 0

        def ping():
            nonlocal count
            count += 20
            for source, destination in FLOWS:
                assert count_replies(a.entry, destination, 20, "-W", "10", "-I", source) == 20
            return a.wait_status(bool).counters["secrets_used"] >= target

        wait_for(ping)
        b.wait_status(lambda status: [it.counters.admitted for it in status.reservations] == [count] * 2)

        def show(router, *flags):
            words = [PASSGATE, "reservations", "show", router.config, *flags]
            return subprocess.run(words, capture_output=True, text=True, check=True).stdout

        text, carried = show(a), show(b, "--json")
        assert f"hop AS {b.asn} at 10.3.0.1: admitted" in text
        assert [it["state"] for it in json.loads(carried)["reservations"]] == ["carried"] * 2
        capture = (legacy.directory / "link.pcap").read_bytes()
        secrets = secrets_in(capture, a, b)
        assert len(secrets) >= 6
        shown = text + carried + "".join((it.directory / "controller.log").read_text() for it in (a, b))
        assert not any(it in capture or it.hex().encode() in capture or it.hex() in shown for it in secrets)

        # The sender's counts start again, and b's windows do not.
        a.kill("engine")
        a.start_engine()
        a.wait_status(lambda status: status.counters["replacements"] == 2 and all_active(status))
        ping()
        b.wait_status(lambda status: [it.counters.admitted for it in status.reservations] == [count] * 2)
        with ControlSocket(b.directory / "engine.sock") as control:
            assert control.read("fpac.status").count("forged=0 replayed=0 over_rate=0") == 2
