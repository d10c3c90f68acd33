"""What a running lab's DNS servers, guards and stubs have counted, and whether they are ready."""

from collections import Counter
from collections.abc import Iterator

from passgate.errors import UserError
from passgate.lab.appliances import STUB_ADDRESSES
from passgate.lab.lab import Lab

DNS_PORT = 53


def stub_counters(lab: Lab, host: str) -> Counter[str]:
    question = (f"@{STUB_ADDRESSES[4]}", "+short", "+tries=1", "+tcp", "status.piskes", "CH", "TXT")
    try:
        lines = lab.run(host, "dig", *question).replace('"', "").split()
    except UserError:
        raise UserError(f"{host}'s stub does not answer") from None
    return Counter({name: int(count) for name, count in (line.split("=") for line in lines)})


def guard_reasons(lab: Lab, host: str) -> Counter[str]:
    """Of the queries, and of the responses."""
    return Counter(lab.counters(host, "guard")) + Counter(lab.counters(host, "sign"))


def datagrams_read(lab: Lab, host: str) -> int:
    """By Linux's count, all that the host's programs have read from UDP sockets."""
    names = ("UdpInDatagrams", "Udp6InDatagrams")
    lines = lab.run(host, "nstat", "--ignore", "--noupdate", "--zeros", *names).splitlines()
    return sum(int(words[1]) for words in map(str.split, lines) if words[0] in names)


def missing_on_hosts(lab: Lab) -> Iterator[str]:
    """Sends nothing to any DNS server, so that a lab's first query is its user's."""
    topology = lab.layout.topology
    for server in topology.dns_servers:
        if not lab.run(server.host, "ss", "-Hltn", f"src {lab.address(server.host)}:{DNS_PORT}"):
            yield f"{server.host}'s nsd does not listen"
    for host in topology.guarded_hosts + [it.host for it in topology.middleboxes if it.peers]:
        if not lab.read_handler(host, "piskes.epochs").strip():
            yield f"{host}'s engine has no secret value"
    for stub in topology.stubs:
        if not stub_counters(lab, stub.host)["keys"]:
            yield f"{stub.host}'s stub has no key for {stub.server}"
