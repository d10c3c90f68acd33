// The three kinds of port of a border router. Each is a bump in the wire between a real interface (WIRE) and
// a veth whose other end belongs to the Linux router (LINUX):
//
//     WIRE <==> this graph <==> LINUX <-> Linux, which routes, and answers ARP, ND and ICMP
//
// Require two libraries first, as border-router.click does: priority-queues.click or weighted-queues.click
// for OutputQueues, and no-fpac.click or fpac.click for AddCodes, Reservations and RemoveCodes.
//
// Click gives an elementclass's parameters no defaults, so each port names them all. RATE is the link's, with
// Ethernet headers. Four settings hold for all ports; change them with define() or on the command line:
//
//     CAPACITY         the packets that each output queue holds; 100 by default
//     CONTROL_RATE     the most control traffic that a port passes each way; 10Mbps by default
//     SNAPLEN          the longest frame that a port takes in whole; 9234 by default, for an MTU up to 9216
//     RECEIVE_METHOD   LINUX by default. PCAP keeps VLAN tags, and has Click and FastClick receive through a ring

elementclass Receive {
    $device |
    device :: FromDevice($device, METHOD ${RECEIVE_METHOD-LINUX}, PROMISC true, SNIFFER true, BURST 32, HEADROOM 256,
                         SNAPLEN ${SNAPLEN-9234}) -> output;
}

// The two sinks count the frames that the device took, and those that it would not.
elementclass Send {
    $device |
    input -> queue :: Queue(1000) -> device :: ToDevice($device, METHOD LINUX, BURST 32) -> sent :: PacketSink;
    device[1] -> failed :: PacketSink;
}

// Control traffic is exempt from the spoofing rules and goes first, so it needs a limit.
elementclass ControlLimit {
    input -> queue :: Queue(200) -> BandwidthRatedUnqueue(${CONTROL_RATE-10Mbps}) -> output;
}

// The way out to the wire. Packets wait in the scheduled queues, because they leave those at the link's rate.
// Inputs: 0 control, 1 verified, 2 unverified. Control goes first, then reserved packets, then the rest.
elementclass Transmit {
    $rate |

    reservations :: Reservations;
    queues :: OutputQueues;
    scheduler :: PrioSched -> shaper :: BandwidthRatedUnqueue($rate) -> output;

    input[1] -> [0]reservations[0] -> [0]queues;
    input[2] -> [1]reservations[1] -> [1]queues;

    input[0] -> limit :: ControlLimit -> control :: Queue(${CAPACITY-100}) -> [0]scheduler;
    reservations[2] -> [1]scheduler;
    queues -> [2]scheduler;
}

// Towards another AS. ADDRESSES are Linux's addresses on this link, with their prefix lengths.
// With GTSM, only TTL 255 makes a packet control traffic. NEIGHBOR and all other arguments go to PassportVerify.
elementclass ExternalPort {
    $state, WIRE $wire, LINUX $linux, RATE $rate, ADDRESSES $addresses, MTU $mtu, GTSM $gtsm, __REST__ $rest |

    to_linux :: Send($linux);
    to_wire :: Transmit($rate) -> send :: Send($wire);

    from_wire :: Receive($wire)
        -> arriving :: LinkControl(in, ADDRESSES $addresses, GTSM $gtsm)
        -> verify :: PassportVerify($state, LINK $addresses, $rest)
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

// Towards another Passgate router of this AS. What it sends has been checked already, and shims stay on.
elementclass InternalPort {
    $state, WIRE $wire, LINUX $linux, RATE $rate, ADDRESSES $addresses |

    to_wire :: Transmit($rate) -> send :: Send($wire);

    from_wire :: Receive($wire)
        -> local :: PassportStrip($state, LOCAL_ONLY true)
        -> to_linux :: Send($linux);

    from_linux :: Receive($linux)
        -> leaving :: LinkControl(out, ADDRESSES $addresses)
        -> classify :: PassportClassify($state)
        -> [1]to_wire;
    leaving[1] -> [0]to_wire;
    classify[1] -> [2]to_wire;
}

// Towards hosts, directly or through stock routers that lead to nothing else.
elementclass HostPort {
    $state, WIRE $wire, LINUX $linux, RATE $rate |

    to_wire :: Transmit($rate) -> codes :: RemoveCodes -> send :: Send($wire);

    from_wire :: Receive($wire)
        -> check :: PassportSourceCheck($state)
        -> to_linux :: Send($linux);

    // Errors that the AS's own routers send about stamped packets cross no external port.
    from_linux :: Receive($linux)
        -> leaving :: LinkControl(out)
        -> repair :: PassportRepair($state)
        -> strip :: PassportStrip($state)
        -> [1]to_wire;
    leaving[1] -> [0]to_wire;
    strip[1] -> [2]to_wire;
}
