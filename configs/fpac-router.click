// border-router.click with FPAC, and with replay suppression too: all three defences in one router.
//
//     passgate router configs/fpac-router.click WINDOWS=/var/lib/passgate/replay
//
// Reservations are declared in controller.toml, and the controller programs them through SOCKET.

require(passgate);
require(library priority-queues.click);
require(library fpac.click);  // in place of no-fpac.click: codes, and a reserved queue on every port
require(library ports.click);

define($SOCKET /run/passgate/engine.sock, $WINDOWS /var/lib/passgate/replay);
define($LOOPBACKS 198.51.100.1 2001:db8:100::1);

passport :: PassportState(
    AS 64500,
    PREFIXES 198.51.100.0/24 2001:db8:100::/48,
    LOCAL $LOOPBACKS 198.51.100.129 198.51.100.249 192.0.2.1 2001:db8:ffff::1,
    STAMPER 0,
    SEQUENCE true);

// See replay-router.click. FPAC has windows of its own, and works without this line and SEQUENCE.
replay :: ReplayFilter(passport, FILE $WINDOWS);

// The reservations. fpac.click and the controller both know this element by its name.
fpac :: FpacState;

ControlSocket(UNIX, $SOCKET);

provider :: ExternalPort(passport, WIRE eth0, LINUX pg0, RATE 100Mbps, ADDRESSES 192.0.2.1/30 2001:db8:ffff::1/64,
                         MTU 1500, GTSM true, NEIGHBOR 64501, RELATION provider);
backbone :: InternalPort(passport, WIRE eth1, LINUX pg1, RATE 10Gbps, ADDRESSES 198.51.100.249/30);
lan :: HostPort(passport, WIRE eth2, LINUX pg2, RATE 1Gbps);
