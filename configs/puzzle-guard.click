// Client puzzles in front of any UDP service, which needs no change. This graph is a bump in the server's wire:
//
//     clients <==> $WIRE [ this graph ] $LINUX <==> the server, or a veth to its network stack
//
//     passgate router puzzle-guard.click WIRE=eth0 LINUX=pg0 PORTS=53 RATE=500
//
// Leave both interfaces without addresses, and switch their offloads off (`passgate doctor eth0 pg0`). If the server
// is on this machine, Linux would also take requests straight from $WIRE, round the guard. Prevent that:
//
//     sysctl net/ipv4/conf/eth0/rp_filter=1 net/ipv6/conf/eth0/disable_ipv6=1
//
// Clients pay with `passgate puzzle ask`, or through puzzle-solver.click. docs/puzzles.md explains the settings.

require(passgate);

// $RATE is the number of requests in a second that the service can bear.
define($WIRE eth0, $LINUX pg0, $PORTS 53, $RATE 100, $SOCKET puzzle-guard.sock);

// Further arguments of PuzzleGuard, with commas between them, such as
//
//     TERMS="BEACONS beacons"      nothing can be solved in advance; feed $SOCKET with `passgate puzzle beacon listen`
//     TERMS="INTERACTIVE true"     the same without beacons, and through NAT, but challenges can be forged
//     TERMS="ACTIVE false"         the defence switched off
define($TERMS ACTIVE true);

beacons :: PuzzleBeacons;
ControlSocket(UNIX, $SOCKET);

// Linux's frames pass none of our elements, so on FastClick they need a PacketSink (docs/engines.md, "Limits").
to_wire :: Queue(1000) -> wire :: ToDevice($WIRE, METHOD LINUX, BURST 32);
wire[0], wire[1] -> PacketSink;
to_linux :: Queue(1000) -> ToDevice($LINUX, METHOD LINUX, BURST 32);

FromDevice($WIRE, METHOD LINUX, PROMISC true, BURST 32, SNAPLEN 9234)
    -> guard :: PuzzleGuard(PORTS $PORTS, RATE $RATE, $TERMS)
    -> to_linux;

// Alerts tell clients what to pay.
guard[1] -> to_wire;

FromDevice($LINUX, METHOD LINUX, PROMISC true, BURST 32, SNAPLEN 9234) -> to_wire;
