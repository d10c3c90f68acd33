// An IPv4 border router that is all Click: Linux neither forwards nor answers ARP, and there is no BGP.
// It needs upstream Click or FastClick, because the builtin engine has no IP routing elements.
//
//     hosts <==> $INSIDE [ this router ] $OUTSIDE <==> the neighbouring AS
//
//     passgate router ip-router.click --engine click INSIDE=eth0 OUTSIDE=eth1 ROUTES=routes KEYS=keys
//
// Leave both interfaces without addresses, and switch their offloads off (`passgate doctor eth0 eth1`).
// ROUTES and KEYS are files in the languages of docs/elements.md.

require(passgate);

define($AS 64500, $NEIGHBOR 64501, $PREFIX 198.51.100.0/24, $ROUTES /dev/null, $KEYS /dev/null);
define($INSIDE eth0, $INSIDE_IP 198.51.100.1, $INSIDE_ETHERNET 02:00:00:00:00:01);
define($OUTSIDE eth1, $OUTSIDE_IP 192.0.2.1, $OUTSIDE_ETHERNET 02:00:00:00:00:02);
define($LINK 192.0.2.0/30, $GATEWAY 192.0.2.2, $MTU 1500);

passport :: PassportState(AS $AS, PREFIXES $PREFIX, LOCAL $INSIDE_IP, ROUTES $ROUTES, KEYS $KEYS);

// An Ethernet interface with its ARP. It gives out the IPv4 frames that are addressed to it on output 0.
// Input 0 takes IP packets, and output 1 returns them as frames for the next hop. Inputs 1 and 2 send
// verified and unverified frames.
elementclass Interface { DEVICE $device, IP $ip, ETHERNET $ethernet |
  FromDevice($device, METHOD LINUX, PROMISC true, SNAPLEN 9216, HEADROOM 194)
    -> HostEtherFilter($ethernet)
    -> kind :: Classifier(12/0800, 12/0806 20/0001, 12/0806 20/0002, -);

  order :: PrioSched -> ToDevice($device, METHOD LINUX);
  arp :: Queue(50) -> [0] order;
  input [1] -> Queue(100) -> [1] order;
  input [2] -> Queue(100) -> [2] order;

  kind [0] -> [0] output;
  kind [1] -> responder :: ARPResponder($ip $ethernet) -> arp;
  kind [2] -> [1] next_hop :: ARPQuerier($ip, $ethernet);
  kind [3] -> unwanted :: PacketSink; // FastClick's Discard would keep their buffers
  responder [1] -> unwanted;

  input [0] -> [0] next_hop [0] -> [1] output;
  next_hop [1] -> arp;
}

inside :: Interface(DEVICE $INSIDE, IP $INSIDE_IP, ETHERNET $INSIDE_ETHERNET);
outside :: Interface(DEVICE $OUTSIDE, IP $OUTSIDE_IP, ETHERNET $OUTSIDE_ETHERNET);

// Forwarding. Passport's elements work on frames, so they stand before and after it.

forward :: Strip(14)
  -> CheckIPHeader
  -> route :: LinearIPLookup($INSIDE_IP/32 0, $OUTSIDE_IP/32 0, $PREFIX 1, 0.0.0.0/0 $GATEWAY 2);

expired :: ICMPError($INSIDE_IP, timeexceeded) -> route;

route [0] -> Discard; // the router itself offers no service
route [1] -> inward :: DecIPTTL -> [0] inside;
route [2] -> outward :: DecIPTTL -> [0] outside;
inward [1] -> expired;
outward [1] -> expired;

// Into the router.

inside [0] -> source_check :: PassportSourceCheck(passport) -> forward;

outside [0]
  -> verify :: PassportVerify(passport, NEIGHBOR $NEIGHBOR, LINK $LINK)
  -> PassportRepair(passport, MTU $MTU)
  -> forward;

// Out of it.

inside [1] -> deliver :: PassportStrip(passport) -> [1] inside;
deliver [1] -> [2] inside;

outside [1] -> stamp :: PassportStamp(passport, MTU $MTU) -> send :: PassportStrip(passport) -> [1] outside;
send [1] -> [2] outside;
stamp [1] -> forward; // "too big" messages, on their way back to the host
