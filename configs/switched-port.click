// An external port whose arriving packets a P4 switch has verified. Require ports.click first.
//
//     the link <==> switch <==> WIRE <==> this graph <==> LINUX
//
// WIRE is trusted, so it must lead to the switch and to nothing else. ADDRESSES and GTSM must be those of the
// switch's port: a packet that the switch exempts as control traffic, and this graph takes for data, has been
// verified by neither.
//
// List the link's subnets in the LINKS of PassportState: there is no PassportVerify here to add them, and an
// outsider's packets from those addresses would otherwise be stamped and queued as our own.

elementclass SwitchedPort {
    $state, WIRE $wire, LINUX $linux, RATE $rate, ADDRESSES $addresses, MTU $mtu, GTSM $gtsm |

    to_linux :: Send($linux);
    to_wire :: Transmit($rate) -> send :: Send($wire);

    // The switch lets control traffic by, at any rate.
    from_wire :: Receive($wire)
        -> arriving :: LinkControl(in, ADDRESSES $addresses, GTSM $gtsm)
        -> repair :: PassportRepair($state, MTU $mtu)
        -> local :: PassportStrip($state, LOCAL_ONLY true)
        -> to_linux;
    arriving[1] -> limit :: ControlLimit -> to_linux;

    from_linux :: Receive($linux)
        -> leaving :: LinkControl(out, ADDRESSES $addresses, GTSM $gtsm)
        -> codes :: AddCodes($mtu)
        -> stamp :: PassportStamp($state, MTU $mtu)
        -> strip :: PassportStrip($state)
        -> [1]to_wire;
    leaving[1] -> [0]to_wire;
    codes[1] -> to_linux;
    stamp[1] -> to_linux;
    strip[1] -> [2]to_wire;
}
