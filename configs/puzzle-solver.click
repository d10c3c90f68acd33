// Pays with puzzles for UDP clients that know nothing of them, such as dig. This graph is a bump in their wire:
//
//     the clients, or a veth to their network stack <==> $LINUX [ this graph ] $WIRE <==> a guarded service
//
//     passgate router puzzle-solver.click WIRE=eth0 LINUX=pg0 PORTS=53
//
// A client that sends the same datagram again, from the same port, has had no reply. That copy is paid for.
// Use it only towards guarded services: any other would see the payment as a part of the request. Add ADDRESSES
// to PuzzleSolver to name them. The interfaces are set up as for puzzle-guard.click.

require(passgate);

define($WIRE eth0, $LINUX pg0, $PORTS 53, $SOCKET puzzle-solver.sock);

// Further arguments of PuzzleSolver: the guard's "BEACONS beacons" or "INTERACTIVE true", or "EAGER true" for
// clients that never repeat a datagram.
define($TERMS ACTIVE true);

beacons :: PuzzleBeacons;
ControlSocket(UNIX, $SOCKET);

to_wire :: Queue(1000) -> ToDevice($WIRE, METHOD LINUX, BURST 32);
to_linux :: Queue(1000) -> ToDevice($LINUX, METHOD LINUX, BURST 32);

FromDevice($LINUX, METHOD LINUX, PROMISC true, BURST 32, SNAPLEN 9234)
    -> solver :: PuzzleSolver(PORTS $PORTS, $TERMS)
    -> to_wire;

FromDevice($WIRE, METHOD LINUX, PROMISC true, BURST 32, SNAPLEN 9234)
    -> alerts :: PuzzleAlerts(solver)
    -> to_linux;
