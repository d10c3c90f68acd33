"""One element with its settings and its vectors, to play on the model or on an engine."""

from dataclasses import dataclass, field
from typing import NamedTuple

from passgate.dataplane.pcap.links import ETHERNET
from passgate.dataplane.pcap.reader import Record
from passgate.dataplane.pcap.writer import write_pcap
from passgate.wire.piskes.epochs import Schedule
from passgate.wire.piskes.hierarchy import HOSTS, SCMP
from passgate.wire.piskes.hosts import errors
from passgate.wire.piskes.hosts.middlebox import Middlebox
from passgate.wire.piskes.hosts.tables import Seen, Tables
from piskes.hosts import world as w
from support.workbench import read_capture

ASES = (w.A, w.B, w.C, w.LEGACY)
OUTPUTS = {"PiskesIcmpSign": 1, "PiskesIcmpScreen": 2}


class Vector(NamedTuple):
    label: str
    frame: bytes
    reason: str
    emitted: list | None  # pairs of an output and a frame; None for the frame itself, dropped
    time: int


@dataclass
class Scene:
    element: str
    asn: int
    arguments: dict
    issuers: tuple = (w.A, w.B)  # whose keys it has, its own secret included
    vectors: list = field(default_factory=list)
    time: int = w.NOW

    def add(self, label, packet, reason, *emitted, output=0):
        """A dropped or unchanged packet needs nothing `emitted`."""
        frames = [(output, w.frame(it)) for it in emitted] or None
        self.vectors.append(Vector(label, w.frame(packet), reason, frames, self.time))

    def model(self):
        """A function of a frame and a time, and the tables behind it."""

        def first_level(issuer, subject, protocol, second):
            known = issuer in self.issuers and Schedule(issuer, w.EPOCH).index(subject, second) in w.INDEXES
            return w.first_level(issuer, subject, protocol, second) if known else None

        tables = Tables(self.asn, {it: asn for asn in ASES for it in w.prefixes(asn)}, first_level)
        get = self.arguments.get
        seen = Seen(int(get("WINDOW", "5s").removesuffix("s")) * 1000)
        lists = [get(name, ()) for name in ("HOSTS", "PEERS", "EXCEPT", "PUBLIC")]
        box = Middlebox(tables, *lists, mtu=get("MTU", 1500), seen=seen)
        return {
            "PiskesHostStamp": box.stamp,
            "PiskesHostVerify": box.verify,
            "PiskesIcmpSign": errors.Signer(tables, get("LOCAL")).sign,
            "PiskesIcmpCheck": errors.Checker(tables, get("SIGNERS", ()), get("PUBLIC", ()), seen=seen).check,
            "PiskesIcmpScreen": lambda frame, _: errors.screen(frame, get("LOCAL")),
        }[self.element], tables

    def state(self, directory):
        lines = []
        for issuer in self.issuers:
            for protocol, index in ((p, i) for p in (HOSTS, SCMP) for i in w.INDEXES):
                value, epoch = w.secret(issuer, protocol, index), Schedule(issuer, w.EPOCH).epoch(index)
                kind = "secret" if issuer == self.asn else f"key {issuer} {self.asn}"
                key = value if issuer == self.asn else value.level1(self.asn)
                lines.append(f"{kind} {protocol} {epoch.begin} {epoch.end} {key.raw.hex()}\n")
        (directory / "keys").write_text("".join(lines))
        routes = [(it, "local" if asn == self.asn else asn) for asn in ASES for it in w.prefixes(asn)]
        (directory / "routes").write_text("".join(f"route {it} {path}\n" for it, path in routes))
        files = f'KEYS "{directory}/keys", ROUTES "{directory}/routes"'
        return f"require(passgate);\npiskes :: PiskesState(AS {self.asn}, {files}, CLOCK packets);\n"

    def declaration(self, *more):
        words = [] if self.element == "PiskesIcmpScreen" else ["piskes"]
        for name, value in self.arguments.items():
            words.append(f'{name} "{" ".join(map(str, value)) if isinstance(value, list) else value}"')
        words += ["NONCE 0"] * (self.element in ("PiskesHostStamp", "PiskesIcmpSign"))
        return f"{self.element}({', '.join([*words, *more])})"

    def play(self, engine, timed_frames, directory):
        """Each frame's reason, the frames of each output, and the keys that were wanted."""
        with (directory / "in.pcap").open("wb") as stream:
            write_pcap(stream, ETHERNET, (Record(time * 10**6, ETHERNET, it) for it, time in timed_frames))
        outputs = [directory / f"{n}.pcap" for n in range(OUTPUTS.get(self.element, 3))]
        trace, config = directory / "trace", directory / "scene.click"
        element = self.declaration(f'TRACE "{trace}"')
        config.write_text(
            f'{self.state(directory)}FromDump("{directory}/in.pcap", STOP true) -> it :: {element};\n'
            + "".join(
                f'it[{n}] -> ToDump("{it}", SNAPLEN 262144, NANO false);\n' for n, it in enumerate(outputs)
            )
        )
        wanted = engine.run(config, {}, ["piskes.wanted"])["piskes.wanted"]
        pairs = {tuple(map(int, line.split())) for line in wanted.strip().splitlines()}
        return trace.read_text().split(), [read_capture(it) for it in outputs], pairs
