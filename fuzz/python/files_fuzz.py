"""What users write and what is stored: configs, topologies, scenarios, state, keys and quantities."""

import json
import re
from contextlib import suppress

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fuzz.python.inputs import SCRATCH, file_of, samples, word_of
from fuzz.python.parsers import Parsers, never_refused
from passgate.analysis import units
from passgate.analysis.sweep.checkpoint import Checkpoint
from passgate.control import state
from passgate.control.config import load_config, load_key_server_config
from passgate.control.piskes.store import KEYS_FILE, KeyStore
from passgate.control.reservations import saved_hops
from passgate.control.speaker import announcements, exabgp_config
from passgate.errors import UserError
from passgate.keyfiles import read_pem_key
from passgate.lab.experiments import experiment_names, find_experiment
from passgate.lab.topology import load_topology
from passgate.lan.cll import folder
from passgate.lan.cll.authority import Authority
from passgate.lan.cll.dhcp.ledger import Ledger
from passgate.piskes.credentials import read_secret
from passgate.piskes.delegation import read_token

PARSERS = Parsers()
_EXPERIMENTS = [find_experiment(name) for name in experiment_names()]
_CA_KEY = samples("tests/cll_host/data/ca-v1/ca.key")[0]


def _settings(*texts: bytes) -> list[bytes]:
    """Without prose, so that mutations hit what is read. Also with the commented-out settings switched on."""
    switched_on = [re.sub(rb"(?m)^# ?(\w+ = |\[)", rb"\1", text) for text in texts]
    return [re.sub(rb"(?m)^#.*\n| +#.*|^\n", b"", text) for text in dict.fromkeys((*texts, *switched_on))]


@PARSERS.add(lambda: _settings(*samples("configs/controller.toml")), UserError)
def controller_config(data: bytes) -> None:
    config = load_config(file_of(data))
    assert announcements(config, None).count("\n") == len(config.prefixes)
    assert exabgp_config(config).count(";") == exabgp_config(_EXAMPLE).count(";")


_EXAMPLE = load_config(file_of(samples("configs/controller.toml")[0]))


@PARSERS.add(lambda: _settings(*samples("configs/key-server.toml")), UserError)
def key_server_config(data: bytes) -> None:
    load_key_server_config(file_of(data))


@PARSERS.add(lambda: _settings(*samples("topologies/*.toml")), UserError)
def topology(data: bytes) -> None:
    loaded = load_topology(file_of(data))
    assert loaded.model_validate_json(loaded.model_dump_json()) == loaded


def _scenarios() -> list[bytes]:
    texts = [_settings(it.default_scenario.read_bytes()) for it in _EXPERIMENTS]
    return [bytes([number]) + text for number, variants in enumerate(texts) for text in variants]


@PARSERS.add(_scenarios, UserError)
def scenario(data: bytes) -> None:
    _EXPERIMENTS[sum(data[:1]) % len(_EXPERIMENTS)].load_scenario(file_of(data[1:]))


@PARSERS.add(lambda: samples("tests/control/data/state-v1/identity.json"), UserError)
def identity(data: bytes) -> None:
    loaded = state.load_identity(file_of(data, state.IDENTITY_FILE).parent, 64500)
    assert loaded and loaded.stamp_parity in loaded.values


@PARSERS.add(lambda: samples("tests/control/data/state-v1/peers.json"), UserError)
def peers(data: bytes) -> None:
    state.save_peers(SCRATCH, loaded := state.load_peers(file_of(data, state.PEERS_FILE).parent))
    with never_refused():
        assert state.load_peers(SCRATCH) == loaded


@PARSERS.add(lambda: samples("tests/control/data/state-v1/hops.json"), UserError)
def hops(data: bytes) -> None:
    saved_hops.save_hops(SCRATCH, loaded := saved_hops.load_hops(file_of(data, saved_hops.FILE).parent))
    with never_refused():
        assert saved_hops.load_hops(SCRATCH) == loaded


@PARSERS.add(lambda: [state.Progress(withheld=1, switched_on=1.5).model_dump_json().encode()], UserError)
def rotation(data: bytes) -> None:
    state.save_progress(SCRATCH, loaded := state.load_progress(file_of(data, state.ROTATION_FILE).parent))
    with never_refused():
        assert state.load_progress(SCRATCH) == loaded


@PARSERS.add(lambda: [b'{"version": 1, "mode": "demote"}'], UserError)
def mode(data: bytes) -> None:
    assert state.load_mode(file_of(data, state.MODE_FILE).parent)


@PARSERS.add(lambda: samples("tests/piskes/data/piskes-keys.json"), UserError)
def first_level_keys(data: bytes) -> None:
    store = KeyStore()
    store.load(file_of(data, KEYS_FILE).parent, 64501)
    store.expire(2**34)
    assert len(store) == 0


def _secrets() -> list[bytes]:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return [Ed25519PrivateKey.from_private_bytes(bytes(32)).private_bytes(*form), b"01ab" * 8, _CA_KEY]


@PARSERS.add(_secrets)
def secret(data: bytes) -> None:
    path = file_of(data)
    for read in (read_pem_key, read_secret, read_token, folder.read_key):
        try:
            read(path)
        except UserError as error:
            assert not re.search("01ab01ab|MC4CAQAw", str(error)), "a refusal quotes the secret"


@PARSERS.add(lambda: samples("tests/cll_host/data/ca-v1/issued.json"), UserError)
def register(data: bytes) -> None:
    file_of(_CA_KEY, f"ca/{folder.AUTHORITY_KEY}")
    Authority(file_of(data, f"ca/{folder.REGISTER}").parent).issued()


_GRANT = {"mac": "02:00:00:00:00:02", "address": "10.0.0.100", "until": 1_800_000_000, "timestamp": 1}


@PARSERS.add(lambda: [json.dumps({"version": 1, "leases": [_GRANT]}).encode()], UserError)
def leases(data: bytes) -> None:
    ledger = Ledger(file_of(data))
    assert all(ledger.last_of(bytes.fromhex(it.mac.replace(":", ""))) == it for it in ledger)


def _checkpoints() -> list[bytes]:
    checkpoint = Checkpoint(path := file_of(b""))
    for index in range(2):
        checkpoint.add(bytes(16), index, b"result")
    checkpoint.close()
    return [path.read_bytes()]


@PARSERS.add(_checkpoints, UserError)
def sweep_checkpoint(data: bytes) -> None:
    checkpoint = Checkpoint(file_of(data))
    try:
        assert not checkpoint.has(bytes(16), 1) or checkpoint.read(bytes(16), 1) in data
    finally:
        checkpoint.close()


@PARSERS.add(lambda: [b"14.88Mpps", b"1,000", b"5e-6", b"0.1%", b"100ms"])
def quantity(data: bytes) -> None:
    for parse in (units.parse_packet_rate, units.parse_count, units.parse_share, units.parse_duration):
        with suppress(UserError):
            parse("--option", word_of(data))
