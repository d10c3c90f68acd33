"""Files of version 1. They are never made again, and every release must open them."""

import shutil
from pathlib import Path

from cll.rig import enrol, write_files
from elements.stamped import counts, stamp, write_frames
from support.waiting import wait_until
from support.workbench import running

CONFIG = """require(passgate);
    passport :: PassportState(2, PREFIXES 10.2.0.0/16, ROUTES routes-v1.txt, KEYS keys-v1.txt, CLOCK packets);
    ReplayFilter(passport, BLOCKS 64, SOURCES 4, FILE windows-v1.bin);
    fpac :: FpacState(RESERVATIONS reservations-v1.txt);
    piskes :: PiskesState(ROUTER passport, KEYS piskes-keys-v1.txt);
    cll :: CLLState(AUTHORITY ca.pub, KEY host.key, STATE cll-state-v1.bin, PEERS 2);
    FromDump(in.pcap) -> verify :: PassportVerify(passport, NEIGHBOR 1) -> Discard;"""


def test_the_samples_of_version_1(engine):
    for sample in Path(__file__).with_name("data").iterdir():
        shutil.copyfile(sample, sample.name)
        Path(sample.name).chmod(0o600)
    write_files(Path(), enrol(1))
    write_frames("in.pcap", stamp(engine, 2, seconds=100) + stamp(engine, 1, seconds=101))

    with running(engine, CONFIG) as (_, control):
        wait_until(lambda: int(control.read("verify.count")) == 3)
        assert counts(control.read("verify.reasons")) == {"replay_stale": 2, "destination_ok": 1}
        addresses = ("203.0.113.1", "192.0.2.1", "2001:db8::1", "198.51.100.1")
        paths = [control.read("passport.lookup", address).strip() for address in addresses]
        assert paths == ["64501 {}", "64501 64505 shared", "local", "none"]
        assert control.read("passport.peers") == "1 confirmed\n64502 confirmed\n"
        status = [line.split() for line in control.read("fpac.status").splitlines()]
        assert [[*words[:2], *words[-2:]] for words in status] == [
            ["198.51.100.0/24", "7", "sent=12", f"limit={2**62}"],
            ["2001:db8::/32", "8", "sent=0", f"limit={2**31}"],
        ]
        assert control.read("piskes.epochs") == "65053 2000 3000\n"
        assert control.read("piskes.key_count").strip() == "1"
        assert control.read("cll.peers") == "02:00:00:00:00:07 10.0.0.7 none host\n"
