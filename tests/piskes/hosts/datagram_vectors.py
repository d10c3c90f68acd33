"""The middlebox's vectors. Each function takes an IP version, and gives a scene."""

from ipaddress import ip_network

from scapy.layers.inet import UDP
from scapy.layers.inet6 import ICMPv6ND_NA, IPv6ExtHdrFragment, IPv6ExtHdrHopByHop
from scapy.packet import Raw

from piskes.hosts import world as w
from piskes.hosts.scene import Scene, Vector

HEADER = {4: 20, 6: 40}


def box(element, asn, *peers, hosts=None, issuers=(w.A, w.B), **more):
    key_servers = [ip_network(it) for network in (w.A, w.B) for it in w.addresses(network, 1)]
    lists = {"HOSTS": w.prefixes(hosts or asn), "PEERS": w.prefixes(*peers), "EXCEPT": key_servers}
    return Scene(f"PiskesHost{element}", asn, lists | more, issuers)


def splittable(version, source, destination, size, **more):
    return w.udp(source, destination, size, **({"flags": 0} if version == 4 else {}), **more)


def other_protocol(source, destination):
    return w.ip(source, destination, **{"nh" if ":" in source else "proto": 47}) / Raw(b"tunnelled")


def kinds(a, b, mss=1200):
    """A packet of each kind, with its carrier's ports."""
    return {
        "UDP": (w.udp(a, b), (1000, 2000)),
        "TCP": (w.syn(a, b, mss), (1000, 2000)),
        "echo request": (w.echo(a, b), (1000, w.ABSENT)),
        "echo reply": (w.echo(a, b, reply=True), (w.ABSENT, 1000)),
        "error": (w.error(a, b, w.udp(b, a), unreachable=True), (2000, 1000)),
        "error about a ping": (w.error(a, b, w.echo(b, a)), (w.ABSENT, 1000)),
        "GRE": (other_protocol(a, b), (w.ABSENT, w.ABSENT)),
    }


def leaving(version):
    a, b, c = (w.address(version, it) for it in (w.A, w.B, w.C))
    scene = box("Stamp", w.A, w.B, w.C, w.NOWHERE)
    nonces = iter(range(99))

    def stamped(packet, ports=(1000, 2000), **more):
        return w.carrier(packet, ports, nonce=next(nonces), at=scene.time, **more)

    for label, (packet, ports) in kinds(a, b).items():
        scene.add(label, packet, "host_stamped", stamped(packet, ports))
    room = 1500 - 44 - HEADER[version]
    scene.add("the MSS is lowered", w.syn(a, b, 1460), "host_stamped", stamped(w.syn(a, b, room - 20)))
    scene.add("no key from C yet", w.udp(a, c), "host_stamped_own", stamped(w.udp(a, c), flags="own"))
    scene.add("no origin", w.udp(a, w.address(version, w.NOWHERE)), "host_no_origin")
    scene.add("to a legacy AS", w.udp(a, w.address(version, w.LEGACY)), "host_uncovered")
    scene.add("to a key server", w.udp(a, w.address(version, w.B, 1)), "host_uncovered")
    scene.add("from a key server", w.udp(w.address(version, w.A, 1), b), "host_uncovered")
    scene.add("a spoofed source gets no authenticator", w.udp(c, b), "host_uncovered")
    scene.add("damage is not laundered", w.ip(a, b) / UDP(chksum=1), "host_bad_transport")
    scene.add("a wrong UDP length", w.ip(a, b) / UDP(len=9, chksum=0), "host_bad_transport")
    if version == 6:
        scene.add("neighbour discovery", w.ip(a, b, hlim=255) / ICMPv6ND_NA(), "control")
        for first in IPv6ExtHdrHopByHop(), IPv6ExtHdrFragment(id=3):
            late = w.ip(a, b) / first / IPv6ExtHdrHopByHop() / UDP()
            scene.add(f"a hop-by-hop header behind {first.name}", late, "host_bad_transport")

    scene.add("just fits", w.udp(a, b, room - 8), "host_stamped", stamped(w.udp(a, b, room - 8)))
    large = w.udp(a, b, room - 7)
    answer = w.error(b, a, bytes(large)[: 548 if version == 4 else 1232], mtu=1456)
    emitted = [(1, w.frame(answer, back=True)), (2, w.frame(large))]
    scene.vectors.append(Vector("a byte more", w.frame(large), "too_big", emitted, scene.time))

    whole = splittable(version, a, b, 2500)
    first, second, third = w.pieces(whole, 1000)
    scene.add("the last fragment first", third, "host_fragment_held")
    scene.add("the first", first, "host_fragment_held")
    scene.add("the first again", first, "host_bad_fragment")
    scene.add("an overlap", w.pieces(whole, 800)[1], "host_bad_fragment")
    # IPv6 hosts may count on 1280 bytes.
    scene.add("the middle", second, "host_stamped", *w.pieces(stamped(whole), 1000 if version == 4 else 1232))
    scene.add("a packet is begun", first, "host_fragment_held")
    scene.add("and goes on", second, "host_fragment_held")
    scene.time += 2001
    scene.add("but ends too late", third, "host_fragment_held")

    scene.time = w.next_epoch(w.B, w.A) - 1
    scene.add("the epoch's last moment", w.udp(a, b), "host_stamped", stamped(w.udp(a, b)))
    scene.time += 1
    scene.add("the next epoch", w.udp(a, b), "host_stamped", stamped(w.udp(a, b)))
    scene.time += 9 * w.EPOCH * 1000
    scene.add("all keys have expired, and it does not leave plain", w.udp(a, b), "host_no_key")
    return scene


def leaving_by_a_narrow_link(version):
    a, b = w.address(version, w.A), w.address(version, w.B)
    scene = box("Stamp", w.A, w.B, MTU=1280)
    packet = splittable(version, a, b, 1280 - HEADER[version] - 8)
    split = w.pieces(w.carrier(packet), 1256 if version == 4 else 1232, identification=0)
    scene.add("what the host cannot be told to shrink is split", packet, "host_stamped", *split)
    return scene


def leaving_through_nat(version):
    inside, public, b = w.address(version, w.PRIVATE), w.address(version, w.A, 9), w.address(version, w.B)
    scene = box("Stamp", w.A, w.B, hosts=w.PRIVATE, PUBLIC=w.addresses(w.A, 9))
    expected = w.carrier(w.udp(inside, b), flags="translated", public=public)
    scene.add("the key is the public address's", w.udp(inside, b), "host_stamped", expected)
    return scene


def arriving(version):
    a, b, c = (w.address(version, it) for it in (w.A, w.B, w.C))
    scene = box("Verify", w.B, w.A, w.B, w.C, w.NOWHERE)
    for label, (packet, ports) in kinds(a, b).items():
        scene.add(label, w.carrier(packet, ports), "host_verified", packet)
    mss = 1500 - 44 - HEADER[version] - 20
    scene.add("the MSS is lowered", w.carrier(w.syn(a, b, 9000)), "host_verified", w.syn(a, b, mss))
    plain = w.udp(a, b)
    scene.add("a replay", w.carrier(plain), "host_replayed")
    scene.add("the sender's own key", w.carrier(plain, flags="own"), "host_verified", plain)
    scene.add("C needs no key here", w.carrier(w.udp(c, b)), "host_verified", w.udp(c, b))
    scene.add("unless it uses its own", w.carrier(w.udp(c, b), flags="own"), "host_no_key")
    scene.add("stripped", plain, "host_unauthenticated")
    scene.add("TCP, stripped", w.syn(a, b, 1000), "host_unauthenticated")
    scene.add("from a legacy AS", w.udp(w.address(version, w.LEGACY), b), "host_uncovered")
    scene.add("from a key server", w.udp(w.address(version, w.A, 1), b), "host_uncovered")
    martian, everyone = ("240.0.0.1", "255.255.255.255") if version == 4 else ("fe80::1", "ff02::1")
    scene.add("an unroutable source is not verified", w.udp(martian, b), "host_uncovered")
    scene.add("the link's own traffic", w.udp(martian, everyone), "unroutable")
    if version == 6:
        scene.add("neighbour discovery", w.ip(martian, b, hlim=255) / ICMPv6ND_NA(), "control")
    scene.add("C mints a key for A's address", w.carrier(plain, asn=w.C), "host_wrong_origin")
    nowhere = w.udp(w.address(version, w.NOWHERE), b)
    scene.add("and for nobody's", w.carrier(nowhere, asn=w.C), "host_wrong_origin")
    for shift, reason in {-5001: "stale", -5000: "verified", 5000: "verified", 5001: "stale"}.items():
        restored = [plain] * (reason == "verified")
        scene.add(f"{shift} ms", w.carrier(plain, at=w.NOW + shift), f"host_{reason}", *restored)

    fresh = w.carrier(plain, nonce=1)
    for label, byte in {"MAC": 19, "flags": 20, "time": 27, "nonce": 35, "port": 37, "data": -1}.items():
        scene.add(f"changed {label}", w.changed(fresh, byte=(byte, 2)), "host_bad_mac")
    scene.add("another host's address", w.changed(fresh, source=w.address(version, w.A, 6)), "host_bad_mac")
    scene.add("to another host", w.changed(fresh, destination=w.address(version, w.B, 6)), "host_bad_mac")
    scene.add("to another port", w.changed(fresh, ports=(1000, 22)), "host_wrong_port")
    scene.add("from another port", w.changed(fresh, ports=(53, 2000)), "host_wrong_port")
    scene.add("sealed", w.carrier(plain, flags="sealed"), "host_bad_format")
    scene.add("a short body", w.carrier(w.ip(a, b) / UDP(len=9)), "host_bad_format")
    if version == 6:
        no_ports = (w.ABSENT, w.ABSENT)
        scene.add("an empty body", w.carrier(w.ip(a, b, nh=47) / Raw(), no_ports), "host_bad_format")
        options = w.ip(a, b, nh=0) / Raw(b"abc")
        scene.add("a hop-by-hop header for a body", w.carrier(options, no_ports), "host_bad_format")
        nothing = w.ip(a, b, nh=59) / Raw()
        scene.add("no body, as announced", w.carrier(nothing, no_ports), "host_verified", nothing)
    damaged = fresh.copy()
    damaged[UDP].chksum = 1
    scene.add("a wrong checksum", damaged, "host_bad_transport")
    scene.add("none of those has shut out the original", fresh, "host_verified", plain)

    reflected = w.changed(w.carrier(w.udp(b, a)), source=a, destination=b)
    scene.add("our own packet, reflected", reflected, "host_wrong_origin")
    reflected = w.changed(reflected, byte=(31, w.A ^ w.B))
    scene.add("with the peer's AS", reflected, "host_bad_mac")
    scene.add("and the flag that gives the same key", w.changed(reflected, byte=(20, 1)), "host_bad_mac")
    near = w.address(version, w.B, 6)
    scene.add("within the AS", w.carrier(w.udp(near, b)), "host_verified", w.udp(near, b))
    scene.add("reflected there", w.changed(w.carrier(w.udp(b, near)), near, b), "host_bad_mac")

    inside, public = w.address(version, w.PRIVATE), w.address(version, w.A, 9)
    natted = {"flags": "translated", "public": public, "seen_as": public}
    for label, sent, ports, restored in [
        ("UDP", w.udp(inside, b), (7, 2000), w.udp(public, b, ports=(7, 2000))),
        ("TCP", w.syn(inside, b, 900), (7, 2000), w.syn(public, b, 900, ports=(7, 2000))),
        ("a ping", w.echo(inside, b), (7, w.ABSENT), w.echo(public, b, 7)),
    ]:
        scene.add(f"{label} from behind NAT", w.carrier(sent, ports, **natted), "host_verified", restored)
    unchecked = UDP(sport=1000, dport=2000, chksum=0)
    sent = w.error(inside, b, w.ip(b, inside) / unchecked)
    restored = w.error(public, b, w.ip(b, public) / UDP(sport=1000, dport=7, chksum=0))
    scene.add("an error from behind NAT", w.carrier(sent, (7, 1000), **natted), "host_verified", restored)

    whole = splittable(version, a, b, 3000)
    *others, last = w.pieces(w.carrier(whole), 1400)
    for piece in others:
        scene.add("a fragment", piece, "host_fragment_held")
    scene.add("the last", last, "host_verified", *w.pieces(whole, 1400))
    *others, last = w.pieces(whole, 1600)
    scene.add("a plain fragment is not let in", others[0], "host_fragment_held")
    scene.add("nor is the whole", last, "host_unauthenticated")

    scene.time = w.next_epoch(w.B, w.A)
    for label, at in {"the old epoch's": scene.time - 1, "the new epoch's": scene.time}.items():
        scene.add(label, w.carrier(plain, at=at), "host_verified", plain)
    return scene


def arriving_errors(version):
    a, b, router = w.address(version, w.A), w.address(version, w.B), w.address(version, w.LEGACY)
    scene = box("Verify", w.A, w.B)
    sent = w.syn(a, b, 1200)
    quote, repaired = bytes(w.carrier(sent)), "host_quote_repaired"
    scene.add("too big", w.error(router, a, quote, 1400), repaired, w.error(router, a, sent, 1356), output=1)
    least = 68 if version == 4 else 1280
    scene.add("least", w.error(b, a, quote, least + 1), repaired, w.error(b, a, sent, least), output=1)
    extended = [
        w.error(router, a, it.ljust(128, b"\0") + b"\x20\0\xdf\xff", length=128)
        for it in (quote, bytes(sent))
    ]
    scene.add("extensions stay in place", extended[0], repaired, extended[1], output=1)
    scene.add("a short quote", w.error(router, a, quote[: HEADER[version] + 43]), "host_uncovered")
    scene.add("a plain error from a peer", w.error(b, a, sent), "host_unauthenticated")
    big = splittable(version, a, b, 2000)
    before, after = w.pieces(w.carrier(big), 1400)[0][:200], w.pieces(big, 1400)[0][:156]
    shorter = bytearray(after)
    shorter[slice(2, 4) if version == 4 else slice(4, 6)] = (1376 if version == 4 else 1364).to_bytes(2)
    if version == 4:
        shorter[10:12] = w.checksum(bytes(shorter[:10] + shorter[12:20])).to_bytes(2)
    scene.add("a first fragment", w.error(router, a, before), repaired, w.error(router, a, shorter), output=1)
    return scene


def arriving_through_nat(version):
    inside, public, b = w.address(version, w.PRIVATE), w.address(version, w.A, 9), w.address(version, w.B)
    scene = box("Verify", w.A, w.B, hosts=w.PRIVATE, PUBLIC=w.addresses(w.A, 9))

    def translated(packet, ports):
        return w.changed(w.carrier(packet), destination=inside, ports=ports)

    scene.add(
        "UDP", translated(w.udp(b, public), (1000, 7)), "host_verified", w.udp(b, inside, ports=(1000, 7))
    )
    reply = w.echo(b, inside, 7, reply=True)
    scene.add("a pong", translated(w.echo(b, public, reply=True), (w.ABSENT, 7)), "host_verified", reply)
    scene.add("the peer's port still counts", translated(w.syn(b, public, 900), (53, 7)), "host_wrong_port")
    sent = w.error(b, public, w.ip(public, b) / UDP(sport=9, dport=2000, chksum=0))
    restored = w.error(b, inside, w.ip(inside, b) / UDP(sport=7, dport=2000, chksum=0))
    scene.add("an error", translated(sent, (2000, 7)), "host_verified", restored)
    return scene


def flooded_with_fragments(version):
    a, b = w.address(version, w.A), w.address(version, w.B)
    scene = box("Verify", w.B, w.A)
    first, last = w.pieces(splittable(version, a, b, 8), 8, identification=1)
    at = 5 if version == 4 else 47

    def numbered(piece, number):
        data = bytearray(piece)
        data[at - 1 : at + 1] = number.to_bytes(2)
        if version == 4:
            data[10:12] = w.checksum(bytes(data[:10] + data[12:20])).to_bytes(2)
        return data

    for number in range(257):
        scene.add("a packet is begun", numbered(first, number), "host_fragment_held")
    scene.add("the second is still there", numbered(last, 1), "host_unauthenticated")
    scene.add("the first has made room", numbered(last, 0), "host_fragment_held")
    for count, piece in enumerate(w.pieces(splittable(version, a, b, 1024), 8, identification=1)):
        scene.add("one of 129 pieces", piece, "host_fragment_held" if count < 128 else "host_bad_fragment")
    return scene


def switched_off(version):
    a, b = w.address(version, w.A), w.address(version, w.B)
    scene = box("Verify", w.B, w.C, WINDOW="60s")
    scene.add("A is no peer, so its address can be spoofed", w.udp(a, b), "host_uncovered")
    late = w.udp(w.address(version, w.C), b)
    scene.add("a wide window lets old packets in", w.carrier(late, at=w.NOW - 50_000), "host_verified", late)
    inside, public = w.address(version, w.PRIVATE), w.address(version, w.C, 9)
    unaware = w.carrier(w.udp(inside, b), asn=w.C, seen_as=public)
    scene.add("behind NAT, a sender without PUBLIC is refused", unaware, "host_bad_mac")
    return scene


SCENES = [
    leaving,
    leaving_by_a_narrow_link,
    leaving_through_nat,
    arriving,
    arriving_errors,
    arriving_through_nat,
    flooded_with_fragments,
    switched_off,
]
