"""Seeds for the targets that read text, in the formats that click_fuzz.cc and control_fuzz.cc describe."""

import re
import struct
import tomllib
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path

from fuzz.native.frame_seeds import Seeds, cll_host
from passgate.dataplane.tables import key_lines, route_lines
from passgate.wire.lan.certificate import format_line

_ROOT = Path(__file__).parents[2]

# For what the shipped configs leave to the command line.
_VARIABLES = {
    **{"AS": "1", "SOURCE_AS": "3", "NEIGHBOR": "2", "IN": "in.pcap", "OUT": "out.pcap"},
    **{"ROUTES": "routes", "KEYS": "keys", "SKIPPED": "skipped.pcap", "LOCAL": "10.1.0.1"},
}
_LINK = """link :: CLLState(AUTHORITY ca.pub, KEY host.key, CERTIFICATE host.cert, STATE host.state, PEERS 1,
    LEGACY 10.0.0.7=02:00:00:00:00:07 10.0.0.8/16=02:00:00:00:00:08, DISABLE dhcp);"""
_PASSPORT = "passport :: PassportState(1, ROUTES routes, KEYS keys, CLOCK packets);"
_PISKES = "piskes :: PiskesState(64500, KEYS secrets, PREFIXES 10.1.0.0/16, CLOCK packets);"
_FPAC = "fpac :: FpacState(RESERVATIONS reservations, PROTOCOL 253);"
_FLOOD = "flood :: CounterFloodState(RATE 100Mbps, PERIOD 55ms);"
_BOX = "piskes, HOSTS 10.1.0.0/16, PEERS 10.5.0.0/16"

# The shipped configs need devices, and so end before any packet flows. In these, a capture does.
_ELEMENTS = {
    "": ["LinkControl(DIRECTION in, ADDRESSES 10.1.0.1/24, GTSM true)", "PiskesIcmpScreen(LOCAL 10.1.0.1)"],
    _PASSPORT: [
        *(f"Passport{name}(passport)" for name in ("SourceCheck", "Stamp", "Strip", "Classify", "Repair")),
        "PassportVerify(passport, NEIGHBOR 2, EXCHANGE 02:00:00:00:00:01=3, RELATION peer)",
    ],
    _PASSPORT + "ReplayFilter(passport, BLOCKS 8, SOURCES 1, FILE windows, SEED 1);": [
        "CaptureCheck(TRACE trace)"
    ],
    _FPAC: [f"Fpac{name}(fpac)" for name in ("Stamp", "Classify", "Strip")],
    _PISKES: [
        "DnsGuard(piskes, RATE 10, PENDING 8, SERVERS 10.2.0.53) -> DnsSign(it)",
        f"PiskesHostStamp({_BOX})",
        f"PiskesHostVerify({_BOX}, RATE 10)",
        "PiskesIcmpSign(piskes, LOCAL 10.1.0.1)",
        "PiskesIcmpCheck(piskes, SIGNERS 10.5.0.0/16, RATE 10)",
    ],
    "Idle -> Counter -> Discard;": ["BandwidthRatedSplitter(1Mbps, BURST_DURATION 20ms)"],
    _FLOOD: ["CounterFloodSend(flood)", "CounterFloodReceive(flood)"],
    "beacons :: PuzzleBeacons;": [
        "PuzzleGuard(PORTS 53, SCHEME hash, BEACONS beacons, ETHERNET 02:00:00:00:00:02)",
        "PuzzleSolver(PORTS 53, SCHEME hash, MAX_DIFFICULTY 2) -> PuzzleAlerts(it)",
    ],
    _LINK: [f"CLL{name}(link)" for name in ("Sort", "Send", "Receive")],
}
_TWO_OUTPUTS = ("CLL", "DnsGuard", "LinkControl", "PassportClassify")


def _tables() -> dict[str, str]:
    world, fpac = import_module("vectors.world"), import_module("vectors.reservations")
    router, host = world.Router(world.SOURCE), cll_host(1)
    reserved = [
        fpac.reservation(4, 10, send=0),
        fpac.reservation(6, 10, profile="blowfish", attached=True, senders=2),
        fpac.reservation(4, 11, epochs=(), burst=3000),
    ]
    return {
        "routes": "".join(route_lines([it for it in router.routes() if len(it.path) < 9][:32:3])),
        "keys": "".join(key_lines(0, router.peers()[2:3])),
        "secrets": import_module("piskes.guarding").key_lines(),
        "reservations": fpac.Table(tuple(reserved)).lines(),
        "ca.pub": format_line("authority", host.authority),
        "host.key": format_line("key", host.key.private_bytes_raw()),
        "host.cert": format_line("certificate", host.credential),
    }


def _capture(frames: Iterable[bytes], order: str = "<") -> bytes:
    header = struct.pack(f"{order}IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1)
    return header + b"".join(struct.pack(f"{order}4I", 1, 0, len(it), len(it)) + it for it in frames)


def _shipped(path: Path) -> str:
    """Without its comments, and with its files in the current directory."""
    text = re.sub(r"\s+", " ", re.sub(r"//.*", "", path.read_text()))
    return re.sub(r" /dev/null", ' ""', text).replace("/run/passgate/", "").replace("/var/lib/passgate/", "")


def _with_files(config: str, files: Mapping[str, bytes]) -> list[bytes]:
    """The config, and the files that it or one of them names."""
    pieces, left = [config.encode()], dict(files)
    for piece in pieces:
        for name in [it for it in left if re.search(rb"(?<![\w-])%b\b" % re.escape(it.encode()), piece)]:
            pieces.append(name.encode() + b"\n" + left.pop(name))
    return pieces


def click() -> Seeds:
    shipped = {path.name: _shipped(path) for path in sorted((_ROOT / "configs").glob("*.click"))}
    packets = import_module("vectors.packets")
    frames = [bytes(packets.udp(version)) for version in (4, 6)]
    files = {name: text.encode() for name, text in (shipped | _tables()).items()}
    files["in.pcap"] = _capture(frames)
    files["windows"] = b"PGREPLAY" + struct.pack("<II", 1, 1) + bytes(16 + 2 * 32)
    files["host.state"] = b"PGCLLSTA" + struct.pack(">IIQ", 1, 1, 0) + bytes(range(40))

    for text in shipped.values():
        unset = [it for it in _VARIABLES if not re.search(rf"[(,] ?\${it} [^,)]", text) and f"${it}" in text]
        yield _with_files("".join(f"define(${it} {_VARIABLES[it]});" for it in unset) + text, files)
    for state, elements in _ELEMENTS.items():
        for element in elements:
            config = f"require(passgate); {state} FromDump(in.pcap) -> it :: {element} -> Discard;"
            yield _with_files(config + " it[1] -> Discard;" * element.startswith(_TWO_OUTPUTS), files)
    yield _with_files("require(passgate); FromDump(in.pcap) -> PacketSink;", files)
    yield _with_files("FromDump(in.pcap) -> ToDump(out.pcap);", {"in.pcap": _capture(frames, ">")})

    for case in tomllib.loads((_ROOT / "tests/engines/meaning.toml").read_text()).values():
        given = {name: text.encode() for name, text in case.get("files", {}).items()}
        given |= {name: _capture(it.encode().split()) for name, it in case.get("captures", {}).items()}
        yield _with_files(case["config"], given)
    mistakes = import_module("engines.test_mistakes")
    for text, _ in (mistakes.MISTAKES | mistakes.BEYOND_THE_SUBSET).values():
        yield [text.encode()]


def control() -> Seeds:
    tables, by_socket = _tables(), 8
    commit, abort = ("commit", ""), ("abort", "")
    routes = [("routes", "clear\n" + tables["routes"]), commit, ("routes", "withdraw 10.5.0.0/16"), commit]
    nested = "".join(f"route 2001:db8:5::/{length} {length}\n" for length in (96, 66, 64, 56, 48, 33, 30, 20))
    # For each of the target's configs, its conversations.
    setups = [
        [
            [*routes, ("lookup", "10.5.0.1"), ("routes", "route 2001:db8:5::/64 2 {3,4} 5 shared"), abort],
            [("routes", nested), commit, ("routes", "withdraw 2001:db8:5::/66\nroute 0.0.0.0/1 2"), commit],
            [("keys", tables["keys"]), commit, ("keys", "forget 5\nparity 1"), commit, ("peers", "")],
            [
                ("mode", "demote"),
                ("lease", "10ms"),
                ("lease", "none"),
                ("keys", "peer 1"),
                ("peer_counts", ""),
            ],
        ],
        [routes, [("keys", tables["secrets"]), commit, ("keys", "clear\nexpire 1800057600"), commit]],
        [
            [
                ("reservations", tables["reservations"]),
                commit,
                ("reservations", "release 10.1.0.10/32 10"),
                commit,
            ]
        ],
        [[("certificate", tables["host.cert"]), ("connect", "10.0.0.2"), ("rollover", ""), ("forget", "")]],
        [[("set", f"{'22' * 32} 20s\n{'11' * 32} 10s"), ("current", "")]],
        [[("active", "false"), ("reset", ""), ("price", "")]],
        [[("active", "true"), ("count", "")]],
    ]
    for number, conversations in enumerate(setups):
        for calls in conversations:
            yield [bytes([number]), *(f"{name}\n{text}".encode() for name, text in calls)]
            sent = (f"WRITEDATA it.{name} {len(text)}\r\n{text}READ it.{name}\r\n" for name, text in calls)
            yield [bytes([number | by_socket]), *map(str.encode, sent)]
    for requests in (
        [b"READ list\r\nread it.con", b"fig\nWRITE it.mode monitor\nREAD nobody.count\nHELP\n\nQUIT\n"],
        [b"READDATA it.lookup 8\r\n10.5", b".0.1", b"READ it.nothing\nWRITEDATA it.mode 99999\n"],
        [b"WRITE stop\r\n"],
    ):
        yield [bytes([by_socket]), *requests]
