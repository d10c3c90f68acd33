// A host on a LAN with the cryptographic link layer. The graph is a bump in the wire between the real interface
// and a veth, whose other end the host's unmodified stack uses:
//
//     WIRE <==> this graph <==> LINUX <-> the stack's end of the veth
//
//     passgate router configs/cll-host.click WIRE=eth0 LINUX=pg0 ENCRYPT=true
//
// `passgate cll host` sets all of this up. By hand:
//
//   - The stack's end gets the certificate's MAC and addresses, and an MTU 80 below the wire's.
//   - Offloads are off on all three devices.
//   - The kernel must take nothing from WIRE or LINUX itself, or plain frames would go round this graph. Give
//     each an nftables ingress chain that drops everything; packet sockets still see the frames.
//
// A router is the same, with a certificate that says so. On a Passport border router, name the stack's end as
// the WIRE of a HostPort.

require(passgate);
require(library cll.click);

define($WIRE eth0, $LINUX pg0, $SOCKET cll.sock,
       $AUTHORITY ca.pub, $CERTIFICATE host.cert, $KEY host.key, $STATE host.state,
       $ENCRYPT false, $MTU 1500, $ROLLOVER 1800s, $LEGACY "", $DISABLE "");

state :: CLLState(AUTHORITY $AUTHORITY, CERTIFICATE $CERTIFICATE, KEY $KEY, STATE $STATE,
                  ENCRYPT $ENCRYPT, MTU $MTU, ROLLOVER $ROLLOVER, LEGACY $LEGACY, DISABLE $DISABLE);

// Whoever can open the socket commands the link layer, so keep it in a directory of mode 0700.
ControlSocket(UNIX, $SOCKET);

// The headroom lets a frame be sealed where it lies.
elementclass Device {
    $name |
    input -> queue :: Queue(1000) -> to :: ToDevice($name, METHOD LINUX, BURST 32);
    from :: FromDevice($name, METHOD LINUX, PROMISC true, SNIFFER true, BURST 32, HEADROOM 64, SNAPLEN 9234) -> output;
}

wire :: Device($WIRE);
stack :: Device($LINUX);
cll :: CLL(state);

wire -> [0]cll[0] -> stack;
stack -> [1]cll[1] -> wire;

// With no defence of the handshake but CLLState's CHECKS.
cll[2] -> [2]cll;
cll[3] -> wire;
