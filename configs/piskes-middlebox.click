// A bump in the wire that authenticates the traffic of unmodified hosts (docs/piskes-hosts.md):
//
//     hosts <==> INSIDE | this graph | OUTSIDE <==> their router
//
//     mkdir -p -m 700 /run/passgate
//     passgate router configs/piskes-middlebox.click AS=64500 HOSTS=198.51.100.128/25 PEERS=203.0.113.0/25 &
//     passgate piskes supply /run/passgate/middlebox.sock --protocol hosts --protocol icmp \
//         --key-server 198.51.100.1 --trust ca.pem --token-file box.token
//
// The key server must delegate both protocols to the box, with that token as its `token_file`.
// Whoever can open SOCKET can change the keys, so keep it in a directory of mode 0700. Offloads must be off on
// both devices and on any veth that leads to them. On a protected host itself, neither may have an address, and
// both need rp_filter=1 and disable_ipv6=1: otherwise Linux takes their packets directly, round the graph.

require(passgate);

define($INSIDE eth1, $OUTSIDE eth0, $SOCKET /run/passgate/middlebox.sock);

define($AS 64500,
       $HOSTS 198.51.100.128/25 2001:db8:100:1::/64,  // the addresses behind INSIDE
       $PEERS 203.0.113.0/25 2001:db8:200:1::/64,     // these get and must send authenticated packets
       $EXCEPT "",   // addresses in either list that stay plain, such as key servers
       $PUBLIC "",   // if there is a NAT beyond OUTSIDE, its public address in each family
       $SIGNERS "",  // routers whose ICMP errors must be signed; 0.0.0.0/0 ::/0 for all
       $MTU 1500);   // of the path. Leave room for a Passport shim, and hosts need no "too big" message

piskes :: PiskesState(AS $AS);
ControlSocket(UNIX, $SOCKET);

to_hosts :: Queue(1000) -> ToDevice($INSIDE, METHOD LINUX, BURST 32);
to_router :: Queue(1000) -> ToDevice($OUTSIDE, METHOD LINUX, BURST 32);

FromDevice($INSIDE, METHOD LINUX, PROMISC true, SNIFFER true, BURST 32, HEADROOM 256, SNAPLEN 9234)
    -> stamp :: PiskesHostStamp(piskes, HOSTS $HOSTS, PEERS $PEERS, EXCEPT $EXCEPT, PUBLIC $PUBLIC, MTU $MTU)
    -> to_router;
stamp[1] -> to_hosts;  // "too big"

// Errors are checked first, because `verify` changes those that quote an authenticated packet. The outputs 1
// of both are left out, so that what is unverified but allowed goes on with the rest. Connect them to rate-limit
// or to discard it.
from_wire :: FromDevice($OUTSIDE, METHOD LINUX, PROMISC true, SNIFFER true, BURST 32, HEADROOM 256,
                        SNAPLEN 9234)
    -> errors :: PiskesIcmpCheck(piskes, SIGNERS $SIGNERS, PUBLIC $PUBLIC)
    -> verify :: PiskesHostVerify(piskes, HOSTS $HOSTS, PEERS $PEERS, EXCEPT $EXCEPT, PUBLIC $PUBLIC, MTU $MTU)
    -> to_hosts;
