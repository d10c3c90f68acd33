// A border router, with a provider and a LAN, that authenticates its ICMP errors (docs/piskes-hosts.md).
//
//     passgate router configs/piskes-icmp-router.click
//
// The controller programs Passport through SOCKET as usual, and supplies the secret if it is told to:
//
//     [[piskes.engine]]
//     socket = "/run/passgate/engine.sock"
//     protocols = ["icmp"]
//
// The two ports are those of ports.click with `screen` and `sign` added. Every port needs both.

require(passgate);
require(library priority-queues.click);
require(library no-fpac.click);
require(library ports.click);

define($SOCKET /run/passgate/engine.sock, $RATE 1Gbps,
       $AS 64500, $PREFIXES 198.51.100.0/24 2001:db8:100::/48,
       // The loopbacks come first: they stand in for link addresses that are the provider's.
       $LOCAL 198.51.100.1 2001:db8:100::1 198.51.100.129 192.0.2.1 2001:db8:ffff::1,
       $WAN eth0, $WAN_LINUX pg0, $LINK 192.0.2.1/30 2001:db8:ffff::1/64, $PROVIDER 64501,
       $LAN eth1, $LAN_LINUX pg1);

passport :: PassportState(AS $AS, PREFIXES $PREFIXES, LOCAL $LOCAL);
piskes :: PiskesState(ROUTER passport);  // BGP says which AS an error goes to
ControlSocket(UNIX, $SOCKET);

// Nobody else may speak in the router's name: Linux would forward that, and it would be signed.
elementclass FromWire {
    $device | Receive($device) -> screen :: PiskesIcmpScreen($LOCAL) -> output;
}

// Signing comes before Passport, whose shim then covers the signed error.
elementclass FromLinux {
    $device | Receive($device) -> sign :: PiskesIcmpSign(piskes, LOCAL $LOCAL) -> output;
}

// The provider's port.
wan_to_linux :: Send($WAN_LINUX);
to_wan :: Transmit($RATE) -> Send($WAN);

from_wan :: FromWire($WAN)
    -> arriving :: LinkControl(in, ADDRESSES $LINK, GTSM true)
    -> verify :: PassportVerify(passport, LINK $LINK, NEIGHBOR $PROVIDER, RELATION provider)
    -> PassportRepair(passport, MTU 1500) -> PassportStrip(passport, LOCAL_ONLY true) -> wan_to_linux;
arriving[1] -> ControlLimit -> wan_to_linux;

for_wan :: FromLinux($WAN_LINUX)
    -> wan_control :: LinkControl(out, ADDRESSES $LINK, GTSM true)
    -> stamp :: PassportStamp(passport, MTU 1500) -> wan_strip :: PassportStrip(passport) -> [1]to_wan;
wan_control[1] -> [0]to_wan;
stamp[1] -> wan_to_linux;  // Passport's own "too big" is signed on its way out to the LAN
wan_strip[1] -> [2]to_wan;

// The LAN's port.
to_lan :: Transmit($RATE) -> Send($LAN);

from_lan :: FromWire($LAN) -> check :: PassportSourceCheck(passport) -> Send($LAN_LINUX);

for_lan :: FromLinux($LAN_LINUX)
    -> lan_control :: LinkControl(out)
    -> PassportRepair(passport) -> lan_strip :: PassportStrip(passport) -> [1]to_lan;
lan_control[1] -> [0]to_lan;
lan_strip[1] -> [2]to_lan;
