// UNTESTED ON HARDWARE. The tests run this graph on several threads, but with files in place of its devices.
//
// Passport for the one uplink of a stub AS, on FastClick with DPDK. It sits in the cable, in front of a stock
// router, so no packet crosses Linux:
//
//     the provider <==> $OUTSIDE [ this graph ] $INSIDE <==> the AS's router
//
// FastClick must be configured with --enable-dpdk, and both ports bound to a DPDK driver. From the checkout:
//
//     CLICKPATH=controller/passgate/_bundle/lib/fastclick:configs: \
//         click --dpdk -l 0-4 -- configs/dpdk-uplink.click OUTSIDE=0 INSIDE=1 CORES=2
//
// Thread 0 serves the controller, which is an iBGP client of the router. Each port has CORES more threads, with
// a receive queue each. The card spreads packets over those, and a thread takes its own all the way through.
//
// Unlike ports.click, this has no output queues: the router must rank packets by the DSCP that demotion sets.

require(passgate);

define($OUTSIDE 0, $INSIDE 1, $CORES 1, $SOCKET /run/passgate/engine.sock);
// ADDRESSES are the router's on the uplink, with their prefix lengths.
define($ADDRESSES 192.0.2.1/30 2001:db8:ffff::1/64, $MTU 1500, $GTSM true, $CONTROL_RATE 10Mbps);

passport :: PassportState(
    AS 64500,
    PREFIXES 198.51.100.0/24 2001:db8:100::/48,
    // The router's addresses. Its loopback comes first: it is the source of ICMP errors.
    LOCAL 198.51.100.1 2001:db8:100::1 192.0.2.1 2001:db8:ffff::1,
    // Number our packets. To check the numbers of others, add a ReplayFilter as replay-router.click does.
    SEQUENCE false);

ControlSocket(UNIX, $SOCKET);

// Pinning the ControlSocket's thread keeps the devices off it, so that parsing tables holds up no packet.
StaticThreadSched(passport 0);

from_outside :: FromDPDKDevice($OUTSIDE, PROMISC true, MAXTHREADS $CORES, BURST 32, NDESC 1024);
from_inside :: FromDPDKDevice($INSIDE, PROMISC true, MAXTHREADS $CORES, BURST 32, NDESC 1024);

// Each takes a transmit queue for every thread that reaches it. A full queue drops, and stalls no thread.
to_outside :: ToDPDKDevice($OUTSIDE, BLOCKING false);
to_inside :: ToDPDKDevice($INSIDE, BLOCKING false);

// The router knows no shims, so they come off here.
from_outside
    -> arriving :: LinkControl(in, ADDRESSES $ADDRESSES, GTSM $GTSM)
    -> verify :: PassportVerify(passport, NEIGHBOR 64501, RELATION provider, LINK $ADDRESSES)
    -> repair :: PassportRepair(passport, MTU $MTU)
    -> strip :: PassportStrip(passport)
    -> to_inside;

// Control traffic is exempt from the spoofing rules, so it needs a limit. Any thread may bring some, which a
// plain Queue does not allow.
arriving[1] -> control :: ThreadSafeQueue(200) -> BandwidthRatedUnqueue($CONTROL_RATE) -> to_inside;

// A stub AS sends only from its own addresses. A frame with too little headroom for the longest shim is copied,
// and DPDK's default of 128 bytes is too little: for the best rate, build it with RTE_PKTMBUF_HEADROOM at 256.
from_inside
    -> leaving :: LinkControl(out, ADDRESSES $ADDRESSES, GTSM $GTSM)
    -> check :: PassportSourceCheck(passport)
    -> stamp :: PassportStamp(passport, MTU $MTU)
    -> to_outside;
leaving[1] -> to_outside;
stamp[1] -> to_inside;  // "too big" messages
