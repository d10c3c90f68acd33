// A border router of AS 64500, with a provider, a second router of its own AS, and a LAN.
//
//     passgate router configs/border-router.click SOCKET=/run/passgate/engine.sock
//
// The controller programs routes and keys through SOCKET. Whoever can open the socket commands the router,
// so keep it in a directory of mode 0700.

require(passgate);
require(library priority-queues.click);  // or weighted-queues.click
require(library no-fpac.click);          // or fpac.click; see fpac-router.click
require(library ports.click);

define($SOCKET /run/passgate/engine.sock);

passport :: PassportState(
    AS 64500,
    PREFIXES 198.51.100.0/24 2001:db8:100::/48,
    // The loopback comes first: it is the tunnel endpoint, and the source of ICMP errors.
    LOCAL 198.51.100.1 2001:db8:100::1 198.51.100.129 198.51.100.249 192.0.2.1 2001:db8:ffff::1,
    STAMPER 0);

ControlSocket(UNIX, $SOCKET);

provider :: ExternalPort(passport, WIRE eth0, LINUX pg0, RATE 100Mbps, ADDRESSES 192.0.2.1/30 2001:db8:ffff::1/64,
                         MTU 1500, GTSM true, NEIGHBOR 64501, RELATION provider);
backbone :: InternalPort(passport, WIRE eth1, LINUX pg1, RATE 10Gbps, ADDRESSES 198.51.100.249/30);
lan :: HostPort(passport, WIRE eth2, LINUX pg2, RATE 1Gbps);
