"""On builtin, a packet may go round a loop of push connections, but not for ever."""

import subprocess

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from passgate.errors import UserError
from support.workbench import read_capture, write_capture, write_config

FRAME = bytes(Ether(src="2:0:0:0:0:1", dst="2:0:0:0:0:2") / IP(src="10.0.0.1", dst="10.0.0.2") / UDP())
SOURCE = "source :: FromDump(in.pcap, STOP true);\n"

ENDLESS = {
    "the shortest": "source -> a :: Null -> a;",
    "an element with work": "source -> a :: Counter -> a;",
    "doubling": "source -> a :: Tee; a [0] -> a; a [1] -> a;",
    "a long way round": "source -> a :: Null" + " -> Counter -> Null" * 4000 + " -> a;",
    "behind a queue": "source -> Queue -> Unqueue -> a :: Null -> a;",
    "our element": "require(passgate); s :: PassportState(AS 1); source -> a :: PassportStrip(s) -> a;",
}


@pytest.mark.parametrize("loop", ENDLESS)
def test_an_endless_loop_ends_the_engine_with_its_place(builtin, loop):
    write_capture("in.pcap", [FRAME] * 100)
    with pytest.raises(UserError, match=r"^test\.click:2: a :: \w+: packets keep coming back .* Queue"):
        builtin.run(write_config(SOURCE + ENDLESS[loop]))


@pytest.mark.parametrize("megabytes", [1, 4])
def test_a_small_stack_is_enough_to_name_the_loop(builtin, megabytes):
    write_capture("in.pcap", [FRAME])
    command = builtin.command(write_config(SOURCE + ENDLESS["the shortest"]))
    done = subprocess.run(["prlimit", f"--stack={megabytes << 20}", *command], capture_output=True, text=True)
    assert done.returncode == 1
    assert "packets keep coming back" in done.stderr


def test_a_loop_that_no_packet_takes_is_no_mistake(engine):
    write_capture("in.pcap", [FRAME])
    loop = "source -> a :: Classifier(12/86dd, -) -> a; a [1] -> ToDump(out.pcap);"
    engine.run(write_config(SOURCE + loop))
    assert read_capture("out.pcap") == [FRAME]


def test_packets_that_find_the_way_out_are_passed_on(builtin):
    write_capture("in.pcap", [FRAME] * 2)
    loop = f"""source -> a :: BandwidthRatedSplitter(8bps, BURST_BYTES {254 * len(FRAME)});
        a -> rounds :: Counter -> a; a [1] -> ToDump(out.pcap);"""
    assert builtin.run(write_config(SOURCE + loop), handlers=["rounds.count"]) == {"rounds.count": "255"}
    assert read_capture("out.pcap") == [FRAME] * 2
