// Guards an unmodified DNS server, as a bump in its wire:
//
//     WIRE <==> this graph <==> LINUX <-> the veth's other end, which has the server's addresses
//
//     mkdir -p -m 700 /run/passgate
//     passgate router configs/dns-guard.click AS=64500 WIRE=eth0 LINUX=pg0 SOCKET=/run/passgate/guard.sock
//
// `passgate piskes guard run` runs this file, and `passgate piskes supply` gives it its secret values and the
// origins of prefixes through SOCKET. Whoever can open the socket commands the guard, so keep it in a directory
// of mode 0700. Linux itself must take nothing from WIRE. docs/dns-guard.md has that, and every argument.

require(passgate);
require(library priority-queues.click);
require(library no-fpac.click);
require(library ports.click);  // for Receive and Send

define($WIRE eth0, $LINUX pg0, $SOCKET /run/passgate/guard.sock, $MTU 1500);

// Files of secret values and origins, for a guard without a key server.
define($KEYS "", $ROUTES "");

// The addresses to guard, all by default, and the sources that need no option, such as a zone's primary server.
define($SERVERS "", $PORT 53, $EXEMPT "");

// The defences.
define($VERIFY true, $COVER message, $ORIGINS true, $REPLAYS true, $LIMIT true);

// Replays: how far clocks may differ, and the verified queries a second that the filters are sized for.
define($WINDOW 5s, $RATE 200000, $HOLD 0s);

// The most verified queries that can wait for their responses.
define($PENDING 65536);

// Queries without the option, in a second from each network: those that reach the server, and those that are
// sent to TCP. Beyond that, one in SLIP is. With PASS_RATE above 0 the server can amplify that many.
define($PASS_RATE 0, $REPLY_RATE 100, $SLIP 2);

piskes :: PiskesState(AS $AS, KEYS $KEYS, ROUTES $ROUTES);
ControlSocket(UNIX, $SOCKET);

from_wire :: Receive($WIRE)
    -> guard :: DnsGuard(piskes, SERVERS $SERVERS, PORT $PORT, MTU $MTU, EXEMPT $EXEMPT,
                         VERIFY $VERIFY, COVER $COVER, ORIGINS $ORIGINS, REPLAYS $REPLAYS, LIMIT $LIMIT,
                         WINDOW $WINDOW, RATE $RATE, HOLD $HOLD, PENDING $PENDING,
                         PASS_RATE $PASS_RATE, REPLY_RATE $REPLY_RATE, SLIP $SLIP)
    -> to_linux :: Send($LINUX);

// The server's own packets go first, so that replies to a flood cannot crowd out its responses.
scheduler :: PrioSched -> to_wire :: ToDevice($WIRE, METHOD LINUX, BURST 32);

from_linux :: Receive($LINUX) -> sign :: DnsSign(guard) -> responses :: Queue(1000) -> [0]scheduler;
guard[1] -> replies :: Queue(1000) -> [1]scheduler;
