// border-router.click with replay suppression: it verifies each stamped packet at most once.
//
//     passgate router configs/replay-router.click WINDOWS=/var/lib/passgate/replay
//
// The ports need no change, because every PassportVerify of a state uses that state's filter.

require(passgate);
require(library priority-queues.click);
require(library no-fpac.click);
require(library ports.click);

define($SOCKET /run/passgate/engine.sock, $WINDOWS /var/lib/passgate/replay);

passport :: PassportState(
    AS 64500,
    PREFIXES 198.51.100.0/24 2001:db8:100::/48,
    LOCAL 198.51.100.1 2001:db8:100::1 198.51.100.129 198.51.100.249 192.0.2.1 2001:db8:ffff::1,
    STAMPER 0,
    // Number our own packets, so that other ASes can suppress copies of them.
    SEQUENCE true);

// Check those of other ASes. FILE keeps a restart from letting recorded traffic in again, so it belongs on a
// disk. The defaults suit a full 10 Gbit/s link whose packets' delays differ by up to 100 ms; for another,
// `passgate replay plan` gives the arguments.
replay :: ReplayFilter(passport, FILE $WINDOWS);

ControlSocket(UNIX, $SOCKET);

provider :: ExternalPort(passport, WIRE eth0, LINUX pg0, RATE 100Mbps, ADDRESSES 192.0.2.1/30 2001:db8:ffff::1/64,
                         MTU 1500, GTSM true, NEIGHBOR 64501, RELATION provider);
backbone :: InternalPort(passport, WIRE eth1, LINUX pg1, RATE 10Gbps, ADDRESSES 198.51.100.249/30);
lan :: HostPort(passport, WIRE eth2, LINUX pg2, RATE 1Gbps);
