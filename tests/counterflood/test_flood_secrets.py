"""Counter-flooding's one secret keys its digests and its random choice. No handler shows it."""

from counterflood.simulation import counts, forged, write_timed
from elements.handlers import read_everything
from support.waiting import wait_until
from support.workbench import running

SEED = 0x8F1C5A0E7B3D49F6  # the secret's first half


def test_no_handler_shows_the_secret(engine):
    write_timed("in.pcap", [(0, forged(1))])
    config = f"""require(passgate);
        state :: CounterFloodState(THRESHOLD 0, SEED {SEED}, CLOCK packets);
        source :: FromDump(in.pcap, ACTIVE false) -> receive :: CounterFloodReceive(state) -> Discard;
        Idle -> send :: CounterFloodSend(state) -> Discard;"""
    with running(engine, config) as (_, control):
        control.write("source.active", "true")
        wait_until(lambda: counts(control.read("state.stats"))["digests"] == 1)
        values = read_everything(control, ["state", "receive", "send"])
    assert values["state.attacked"].strip() == "true"
    assert values["state.config"].strip() == "THRESHOLD 0, SEED hidden, CLOCK packets"
    for name, value in values.items():
        assert f"{SEED:x}"[:8] not in value.lower(), name
        assert SEED.to_bytes(8).decode(errors="replace") not in value, name
        # Click's own two give the config's text.
        assert str(SEED) not in value or name in ("config", "flatconfig"), name
