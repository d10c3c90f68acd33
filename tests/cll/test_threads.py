"""Two hosts' link layers, each fed by several threads of FastClick, across rollovers."""

import pytest

from cll.rig import counts, datagram, enrol, write_files
from support.engines import engine_or_skip
from support.waiting import wait_until
from support.workbench import running, write_capture

pytestmark = pytest.mark.upstream

PACKETS = 1000  # so few that a stalled thread's frames stay within the window


def test_threads_share_sessions_and_lose_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hosts = {"a": enrol(), "b": enrol()}
    config = "require(passgate);"
    for side, (name, other) in enumerate(["ab", "ba"]):
        (tmp_path / name).mkdir()
        write_files(tmp_path / name, hosts[name])
        write_capture(f"{name}.pcap", [datagram(hosts[name], hosts[other])] * PACKETS)
        config += f"""
            {name} :: CLLState(AUTHORITY {name}/ca.pub, CERTIFICATE {name}/host.cert, KEY {name}/host.key,
                               ENCRYPT true);
            send_{name} :: CLLSend({name}); receive_{name} :: CLLReceive({name}) -> Discard;
            wire_{name} :: ThreadSafeQueue({3 * PACKETS});
            send_{name}[1] -> Discard; send_{name} -> wire_{name}; receive_{name}[1] -> wire_{name};"""
        for n in (1, 2):
            config += f"""source_{name}{n} :: FromDump({name}.pcap, ACTIVE false)
                -> pace_{name}{n} :: RatedUnqueue(1000) -> send_{name};
                StaticThreadSched(pace_{name}{n} {n + side});"""
    config += """wire_a -> ab :: Unqueue -> receive_b; wire_b -> ba :: Unqueue -> receive_a;
        StaticThreadSched(ab 3, ba 1);"""

    with running(engine_or_skip("fastclick"), config, ["sh", "-c", 'exec "$@" -j 4', "sh"]) as (_, control):

        def read(handler):
            return counts(control.read(handler))

        control.write("a.connect", control.read("b.address").split()[0])
        wait_until(lambda: "encrypted" in control.read("b.peers"))
        for source in ("a1", "a2", "b1", "b2"):
            control.write(f"source_{source}.active", "true")
        for done, name in enumerate("ab"):
            wait_until(lambda least=(done + 1) * 200: read("receive_b.reasons")["cll_unicast_ok"] > least)
            control.write(f"{name}.rollover")
            wait_until(lambda name=name: read(f"{name}.stats")["rollovers"] == 1)
        wait_until(
            lambda: all(read(f"receive_{it}.reasons")["cll_unicast_ok"] == 2 * PACKETS for it in "ab"), 60
        )
        assert [read(f"send_{it}.reasons") for it in "ab"] == [{"cll_sealed": 2 * PACKETS}] * 2
