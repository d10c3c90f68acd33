"""No handler of the link layer's elements shows a key."""

import pytest

from cll.rig import enrol, running_host
from elements.handlers import read_everything

NAMES = {"CLLState": "state", "CLLSend": "cll/send", "CLLReceive": "cll/receive", "CLLSort": "cll/sort"}


@pytest.mark.lab
def test_no_handler_shows_a_secret(engine, tmp_path, capfd):
    host = enrol(1)
    with running_host(engine, tmp_path, host) as rig:
        session = rig.meet(enrol())
        values = read_everything(rig.control, NAMES.values())

    assert "authenticated" in values["state.peers"]
    assert {name.split(".")[0] for name in values} >= set(NAMES.values())
    values["the log"] = "".join(capfd.readouterr())
    values["the state file"] = (tmp_path / "host.state").read_bytes().hex()
    for name, value in values.items():
        for secret in (host.key.private_bytes_raw(), session.sending_key, session.receiving_key):
            assert secret.hex()[:12] not in value.lower(), name
            assert secret.decode(errors="replace") not in value, name
