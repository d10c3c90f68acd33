"""The soak's ledger on planted frames, its plan of faults, and its scenario. No lab is needed."""

import itertools
import os
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest
from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.inet6 import ICMPv6DestUnreach, IPv6
from scapy.layers.l2 import Ether

from passgate.errors import UserError
from passgate.lab.experiments.soak import EXPERIMENT, faults, memory
from passgate.lab.experiments.soak.scenario import ROUTERS
from passgate.lab.traffic.soak.frames import Kind, Label
from passgate.lab.traffic.soak.ledger import Ledger, Loss
from passgate.wire.shim import DEMOTED, FINISHED, TUNNEL, Shim

ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
THEIRS = {4: "10.1.1.2", 6: "2001:db8:1:1::2"}
OURS = {4: "10.3.1.2", 6: "2001:db8:3:1::2"}
both_families = pytest.mark.parametrize("family", [4, 6])


def packet(family, protocol, payload, source=THEIRS, dscp=0):
    addresses = {"src": source[family], "dst": OURS[family]}
    if family == 4:
        return IP(**addresses, proto=protocol, tos=dscp << 2) / payload
    return IPv6(**addresses, nh=protocol, tc=dscp << 2) / payload


def shimmed(family, protocol, payload, flags=0):
    return packet(family, 253, bytes(Shim(flags, protocol, 7, (), FINISHED)) + payload)


def datagram(kind, serial=0, sent=0.0):
    return bytes(UDP(chksum=0) / bytes(Label(kind, 0, serial, sent)))


def frame(kind, serial=0, family=4, flags=0, sent=0.0):
    return bytes(ETHER / shimmed(family, 17, datagram(kind, serial, sent), flags))


@pytest.fixture
def ledger():
    return Ledger(hosts=["B"], prefixes=["10.3.0.0/16", "2001:db8:3::/48"], jitter=1)


def arrive(ledger, frame, moment=0.0, peer="X"):
    ledger.see(f"to-{peer}", False, frame, moment)


def pass_in(ledger, frame, moment=0.0, peer="X"):
    arrive(ledger, frame, moment, peer)
    ledger.see(f"os-{peer}", True, frame, moment)


def events(ledger):
    totals = {name: sum(counts) for name, counts in ledger.close(10)["events"].items()}
    return {name: total for name, total in totals.items() if name not in ("spoofed", "replayed", "malformed")}


@both_families
@pytest.mark.parametrize("kind", [Kind.FORGED_SHIM, Kind.ALTERED_SHIM, Kind.BAD_SHIM, Kind.LEGACY])
def test_a_forgery_that_comes_out_undemoted_was_verified(ledger, family, kind):
    arrive(ledger, frame(kind, 0, family))
    pass_in(ledger, frame(kind, 1, family, DEMOTED))
    assert events(ledger) == {}
    pass_in(ledger, frame(kind, 2, family))
    assert events(ledger) == {"forged_verified": 1}


@both_families
def test_without_a_shim_only_our_own_unmarked_source_counts_as_verified(ledger, family):
    for source, dscp in ((THEIRS, 0), (OURS, 1)):
        pass_in(ledger, bytes(ETHER / packet(family, 17, datagram(Kind.OWN_SOURCE), source, dscp)))
    assert events(ledger) == {}
    pass_in(ledger, bytes(ETHER / packet(family, 17, datagram(Kind.OWN_SOURCE), OURS)))
    assert events(ledger) == {"forged_verified": 1}


@both_families
def test_an_error_that_quotes_a_forgery_is_none(ledger, family):
    protocol, header = (1, ICMP(type=3, chksum=0)) if family == 4 else (58, ICMPv6DestUnreach(cksum=0))
    error = bytes(header) + bytes(packet(family, 17, datagram(Kind.UNSTAMPED)))
    inner = bytes(packet(family, protocol, error))
    pass_in(ledger, bytes(ETHER / shimmed(family, protocol, error)))
    pass_in(ledger, bytes(ETHER / shimmed(family, 4 if family == 4 else 41, inner, TUNNEL)))
    assert events(ledger) == {}


def test_a_host_port_must_pass_no_forgery_either_way(ledger):
    pass_in(ledger, frame(Kind.UNSTAMPED), peer="B")
    ledger.see("to-B", True, frame(Kind.UNSTAMPED, flags=DEMOTED), 0)
    assert events(ledger) == {"forged_from_host": 1, "forged_to_host": 1}


def test_a_packet_is_verified_once_on_all_ports_together(ledger):
    pass_in(ledger, frame(Kind.LEGITIMATE, 8))
    pass_in(ledger, frame(Kind.LATE_REPLAY, 8, flags=DEMOTED))
    pass_in(ledger, frame(Kind.LATE_REPLAY, 9))  # its original never came
    pass_in(ledger, frame(Kind.LEGITIMATE, 10, flags=DEMOTED))
    assert events(ledger) == {"verified": 2, "demoted": 1}
    pass_in(ledger, frame(Kind.LATE_REPLAY, 8), peer="Y")
    assert events(ledger)["verified_twice"] == 1


def test_a_frame_that_is_offered_to_a_dead_link_again_was_verified_once(ledger):
    pass_in(ledger, frame(Kind.LEGITIMATE))
    ledger.see("os-X", True, frame(Kind.LEGITIMATE), 0)
    assert events(ledger) == {"verified": 1}
    assert ledger.close(1)["frames"]["os-X"] == {"out": 1, "verified": 1, "repeated": 1}


@pytest.mark.parametrize(("judged", "late"), [(2.5, False), (3.5, True)])
def test_a_lost_packet_is_as_old_as_when_the_next_came_out(ledger, judged, late):
    arrive(ledger, frame(Kind.LEGITIMATE, 0, sent=2), 2)
    arrive(ledger, frame(Kind.LEGITIMATE, 1, sent=2), 2)
    ledger.see("os-X", True, frame(Kind.LEGITIMATE, 1, sent=2), judged)
    assert ledger.close(60)["losses"] == [Loss("X", True, 2, judged, late, 1)]


def test_a_packet_that_is_stalled_reordered_or_overtaken_by_its_copy_is_not_lost(ledger):
    packets = [frame(Kind.LEGITIMATE, serial) for serial in range(3)]
    for each in packets:
        arrive(ledger, each)
    for moment, serial in ((30, 1), (60, 2), (90, 0)):
        ledger.see("os-X", True, packets[serial], moment)
    pass_in(ledger, frame(Kind.PROMPT_REPLAY, 3), 91)
    arrive(ledger, frame(Kind.LEGITIMATE, 3), 91)
    assert ledger.close(100)["losses"] == []


def test_a_later_copy_does_not_make_up_for_a_drop(ledger):
    arrive(ledger, frame(Kind.LEGITIMATE, 0))
    pass_in(ledger, frame(Kind.LEGITIMATE, 1))
    pass_in(ledger, frame(Kind.LATE_REPLAY, 0), 0.6)
    assert ledger.close(1)["losses"] == [Loss("X", True, 0, 0, False, 1)]


def test_the_ledger_keeps_about_a_bit_for_each_packet(ledger):
    head = frame(Kind.LEGITIMATE).removesuffix(bytes(Label(Kind.LEGITIMATE, 0, 0, 0)))
    tracemalloc.start()
    try:
        for serial in range(3000):
            pass_in(ledger, head + bytes(Label(Kind.LEGITIMATE, 0, serial, 0)))
            if serial == 999:
                before = tracemalloc.get_traced_memory()[0]
        assert tracemalloc.get_traced_memory()[0] - before < 8000
    finally:
        tracemalloc.stop()


def test_the_seed_fixes_the_faults_and_each_controller_is_spared_for_a_third():
    scenario = EXPERIMENT.load_scenario()
    assert (scenario.full.seconds, scenario.mode, scenario.replay_suppression) == (1200, "enforce", True)
    planned = faults.plan(scenario, 1200, seed=1)
    assert planned == faults.plan(scenario, 1200, seed=1) != faults.plan(scenario, 1200, seed=2)
    assert Counter(it.kind for it in planned) == {"rekey": 59, "flap": 59, "kill": 59}
    for router in ROUTERS:
        kills = [it.at for it in planned if (it.kind, it.target) == ("kill", (router,))]
        assert kills
        assert max(b - a for a, b in itertools.pairwise([0, *kills, 1200])) > 380
    assert sorted(it.kind for it in faults.plan(scenario, 30, seed=1)) == ["flap", "kill", "rekey"]


def test_a_process_is_measured_with_its_descendants(tmp_path):
    for pid, parent in ((1, 0), (2, 1), (3, 2), (4, 1)):
        (tmp_path / str(pid)).mkdir()
        sizes = f"RssAnon:\t {100 * pid} kB\nRssFile:\t 9000 kB\nVmSwap:\t 1 kB\n"
        (tmp_path / f"{pid}/status").write_text(f"Name:\tx\nPPid:\t{parent}\n{sizes}")
    assert memory.family_sizes(tmp_path)[2] == 502 * 1024
    assert memory.family_sizes(Path("/proc"))[os.getpid()] > memory.MIB


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ('"flap", "kill"', '"kill", "kill"', "faults: names a kind twice"),
        ("seconds = 30,", "seconds = 4,", "quick: must outlast its warm-up"),
        ("[1, 4]", "[1]", "outage_seconds: "),
    ],
)
def test_a_mistake_in_the_scenario_is_one_line(tmp_path, right, wrong, cause):
    (tmp_path / "scenario.toml").write_text(EXPERIMENT.default_scenario.read_text().replace(right, wrong))
    with pytest.raises(UserError, match=rf"scenario.toml:\d+: {cause}"):
        EXPERIMENT.load_scenario(tmp_path / "scenario.toml")
