"""A DNS server in AS 64500 and its clients, for playing frames through the guard and through its model.

Scapy and dnspython make the frames. All files are in the current directory.
"""

from dataclasses import asdict
from ipaddress import ip_address, ip_network
from pathlib import Path

import dns.message
import dns.rrset
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from passgate.dataplane.pcap.links import ETHERNET
from passgate.dataplane.pcap.reader import Record
from passgate.dataplane.pcap.writer import write_pcap
from passgate.wire.model.state import Route, RouteTable
from passgate.wire.piskes.dns import sign_query
from passgate.wire.piskes.epochs import Epoch
from passgate.wire.piskes.guard import MILLISECOND, SECOND, Guard, Keys, Settings
from passgate.wire.piskes.hierarchy import DNS, Level1Key, SecretValue
from support.waiting import wait_until
from support.workbench import read_capture, running
from vectors.runner import assert_agreement

OUR_AS, CLIENT_AS, OTHER_AS, PASSPORT_AS = 64500, 64501, 64502, 64503
NOW = 1_800_000_000 * SECOND
NOW_MS = NOW // MILLISECOND
CLIENT, CLIENT6 = "10.1.0.1", "fd00:1::1"
SERVERS = {4: "10.2.0.53", 6: "fd00:2::53"}
EPOCHS = [Epoch(1799884800, 1799971200), Epoch(1799971200, 1800057600)]
KEYS = Keys(
    OUR_AS,
    {epoch: SecretValue(bytes(range(16 * n, 16 * n + 16))) for n, epoch in enumerate(EPOCHS)},
    {
        PASSPORT_AS: {
            Epoch(1799990000, 1799999000): Level1Key(b"a key from BGP.."),
            EPOCHS[0]: Level1Key(b"x" * 16),
        }
    },
)
ROUTES = {
    "10.1.0.0/16": Route((CLIENT_AS,)),
    "fd00:1::/32": Route((7, CLIENT_AS)),
    "10.1.9.0/24": Route((CLIENT_AS, OTHER_AS)),
    "10.3.0.0/16": Route((PASSPORT_AS,)),
    "10.4.0.0/16": Route((CLIENT_AS,), shared=True),
    "10.5.0.0/16": Route((7, frozenset({CLIENT_AS}))),
    "0.0.0.0/0": Route((CLIENT_AS,)),
}
INWARD = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
OUTWARD = Ether(src=INWARD.dst, dst=INWARD.src)


def server_of(client):
    return SERVERS[ip_address(client).version]


def key_of(client=CLIENT, asn=CLIENT_AS, at=NOW_MS, server=None):
    level1 = KEYS.level1(asn, at // 1000)
    return level1.host_host(DNS, ip_address(server or server_of(client)), ip_address(client)).raw


def question(name="www.example.com", number=1, **options):
    return dns.message.make_query(
        name, "A", id=number, **{"use_edns": 0, "payload": 1232, **options}
    ).to_wire()


def signed(query=None, client=CLIENT, asn=CLIENT_AS, at=NOW_MS, **options):
    return sign_query(query or question(), key_of(client, asn, at), asn, at, **options)


def answer(query, size=None, edns=True):
    """A response of `size` bytes, if that is given."""
    response = dns.message.make_response(dns.message.from_wire(query))
    response.use_edns(edns, payload=1232)
    name = response.question[0].name
    response.answer.append(dns.rrset.from_text(name, 60, "IN", "A", "192.0.2.1"))
    if size:
        filler = size - len(response.to_wire()) - 12
        response.answer.append(
            dns.rrset.from_text(name, 60, "IN", "TYPE999", rf"\# {filler} {'00' * filler}")
        )
    return response.to_wire(max_size=65535)


def ip_header(source, destination, **fields):
    return (IPv6 if ":" in source else IP)(src=source, dst=destination, **fields)


def inward(message, client=CLIENT, port=4000, link=INWARD, server=None, **fields):
    header = ip_header(client, server or server_of(client), **fields)
    return bytes(link / header / UDP(sport=port, dport=53) / message)


def outward(message, client=CLIENT, port=4000, link=OUTWARD, **fields):
    return bytes(link / ip_header(server_of(client), client, **fields) / UDP(sport=53, dport=port) / message)


def message_of(frame):
    """Scapy works out the checksums and the lengths again, and must come to the same."""
    packet = Ether(frame)
    udp = packet[UDP]
    message = udp.original[8:]
    udp.remove_payload()
    del udp.chksum, udp.len
    for field in ("chksum", "len") if IP in packet else ("plen",):
        delattr(udp.underlayer, field)
    assert bytes(packet / message) == frame
    return message


def key_lines():
    lines = [f"secret {DNS} {e.begin} {e.end} {key.raw.hex()}\n" for e, key in KEYS.secrets.items()]
    for subject, keys in KEYS.stored.items():
        lines += [
            f"key {OUR_AS} {subject} {DNS} {e.begin} {e.end} {key.raw.hex()}\n" for e, key in keys.items()
        ]
    return "".join(lines)


def route_lines():
    def hop(it):
        return str(it) if isinstance(it, int) else "{" + ",".join(map(str, it)) + "}"

    return "".join(
        f"route {prefix} {' '.join(map(hop, route.path))}{' shared' * route.shared}\n"
        for prefix, route in ROUTES.items()
    )


def state(arguments="CLOCK packets"):
    Path("keys").write_text(key_lines())
    Path("routes").write_text(route_lines())
    return f"require(passgate);\npiskes :: PiskesState({OUR_AS}, KEYS keys, ROUTES routes, {arguments});\n"


def arguments(settings):
    """Those that differ from the model's defaults, so that the element's own are held against these."""

    def word(name, value):
        if name in ("window", "hold"):
            return "off" if value is None else f"{value // MILLISECOND}ms"
        return " ".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()

    changed = {name: it for name, it in asdict(settings).items() if it != getattr(Settings, name)}
    return "".join(f", {name.upper()} {word(name, value)}" for name, value in changed.items())


def timed(frames):
    """A frame comes at NOW, unless it is a pair of a time and a frame."""
    return [it if isinstance(it, tuple) else (NOW, it) for it in frames]


def write_frames(path, frames):
    with Path(path).open("wb") as stream:
        write_pcap(stream, ETHERNET, (Record(time, ETHERNET, frame) for time, frame in timed(frames)))


def model(settings):
    return Guard(KEYS, RouteTable({ip_network(prefix): route for prefix, route in ROUTES.items()}), settings)


def play(engine, queries, responses=(), state_arguments="", **settings):
    """Plays the queries, and then the responses. The engine must give the model's reasons, ports and bytes.

    Returns the outcomes of each.
    """
    guard = model(Settings(**settings))
    sides = {"guard": (timed(queries), guard.query, 3), "sign": (timed(responses), guard.response, 2)}
    text = state(f"CLOCK packets, {state_arguments}")
    text += f"guard :: DnsGuard(piskes, RATE 20000, TRACE guard.trace{arguments(Settings(**settings))});\n"
    text += "sign :: DnsSign(guard, TRACE sign.trace);\n"
    for name, (frames, _, outputs) in sides.items():
        write_frames(f"{name}.pcap", frames)
        text += f"to_{name} :: FromDump({name}.pcap, ACTIVE false) -> {name};\n"
        text += "".join(
            f"{name}[{n}] -> ToDump({name}{n}.pcap, SNAPLEN 262144, NANO false);\n" for n in range(outputs)
        )

    with running(engine, text) as (process, control):
        for name, (frames, _, _) in sides.items():
            control.write(f"to_{name}.active", "true")
            wait_until(lambda name=name, frames=frames: int(control.read(f"{name}.count")) == len(frames))
        replies = int(control.read("guard.replies"))
        process.terminate()  # it closes its captures
        process.wait(20)
    Path("control").unlink(missing_ok=True)

    results = []
    for name, (frames, step, outputs) in sides.items():
        outcomes = [step(frame, time) for time, frame in frames]
        labels = [f"{name}, frame {number}" for number in range(len(frames))]
        sent = [read_capture(f"{name}{n}.pcap") for n in range(outputs)]
        traced = Path(f"{name}.trace").read_text().split()
        assert_agreement(labels, [frame for _, frame in frames], outcomes, traced, sent)
        results.append(outcomes)
    assert replies == len(read_capture("guard1.pcap"))
    return results


def reasons(outcomes):
    return [outcome.reason for outcome in outcomes]


def sent(outcome):
    ((_, frame),) = outcome.emitted
    return frame
