// The three kinds of port of a border router. Each is a bump in the wire between a real interface (WIRE) and
// a veth whose other end belongs to the Linux router (LINUX):
//
//     WIRE <==> this graph <==> LINUX <-> Linux, which routes, and answers ARP, ND and ICMP
//
// Require priority-queues.click or weighted-queues.click first. border-router.click shows how.

elementclass Receive {
    $device |
    FromDevice($device, METHOD LINUX, PROMISC true, SNIFFER true, BURST 32, HEADROOM 256, SNAPLEN 8190) -> output;
}

elementclass Send {
    $device, CAPACITY $capacity=1000 |
    input -> queue :: Queue($capacity) -> ToDevice($device, METHOD LINUX, BURST 32);
}

// Control traffic is exempt from the spoofing rules and goes first, so it needs a limit.
elementclass ControlLimit {
    $rate |
    input -> queue :: Queue(200) -> BandwidthRatedUnqueue($rate) -> output;
}

// The way out to the wire. Packets wait in the scheduled queues, because they leave those at the link's rate.
// Inputs: 0 control, 1 verified, 2 unverified.
elementclass Transmit {
    $device, $rate, $control_rate, $capacity |

    queues :: OutputQueues(CAPACITY $capacity);

    input[0] -> limit :: ControlLimit($control_rate) -> [0]queues;
    input[1] -> [1]queues;
    input[2] -> [2]queues;
    queues -> shaper :: BandwidthRatedUnqueue($rate) -> send :: Send($device);
}

// Towards another AS. ADDRESSES are Linux's addresses on this link, with their prefix lengths.
elementclass ExternalPort {
    $state, WIRE $wire, LINUX $linux, NEIGHBOR $neighbor, ADDRESSES $addresses,
    RELATION $relation=peer, CUSTOMER $customer="", EXCHANGE $exchange="", GTSM $gtsm=false, MTU $mtu=1500,
    RATE $rate=10Gbps, CONTROL_RATE $control_rate=10Mbps, CAPACITY $capacity=100 |

    to_linux :: Send($linux);
    to_wire :: Transmit($wire, $rate, $control_rate, $capacity);

    Receive($wire)
        -> arriving :: LinkControl(in, ADDRESSES $addresses, GTSM $gtsm)
        -> verify :: PassportVerify($state, NEIGHBOR $neighbor, RELATION $relation, LINK $addresses,
                                    CUSTOMER $customer, EXCHANGE $exchange)
        -> repair :: PassportRepair($state, MTU $mtu)
        -> local :: PassportStrip($state, LOCAL_ONLY true)
        -> to_linux;
    arriving[1] -> limit :: ControlLimit($control_rate) -> to_linux;

    Receive($linux)
        -> leaving :: LinkControl(out, ADDRESSES $addresses, GTSM $gtsm)
        -> stamp :: PassportStamp($state, MTU $mtu)
        -> strip :: PassportStrip($state)
        -> [1]to_wire;
    leaving[1] -> [0]to_wire;
    stamp[1] -> to_linux;
    strip[1] -> [2]to_wire;
}

// Towards another Passgate router of this AS. What it sends has been checked already, and shims stay on.
elementclass InternalPort {
    $state, WIRE $wire, LINUX $linux, ADDRESSES $addresses="",
    RATE $rate=10Gbps, CONTROL_RATE $control_rate=10Mbps, CAPACITY $capacity=100 |

    to_wire :: Transmit($wire, $rate, $control_rate, $capacity);

    Receive($wire)
        -> local :: PassportStrip($state, LOCAL_ONLY true)
        -> to_linux :: Send($linux);

    Receive($linux)
        -> leaving :: LinkControl(out, ADDRESSES $addresses)
        -> classify :: PassportClassify($state)
        -> [1]to_wire;
    leaving[1] -> [0]to_wire;
    classify[1] -> [2]to_wire;
}

// Towards hosts, directly or through stock routers that lead to nothing else.
elementclass HostPort {
    $state, WIRE $wire, LINUX $linux,
    RATE $rate=10Gbps, CONTROL_RATE $control_rate=10Mbps, CAPACITY $capacity=100 |

    to_wire :: Transmit($wire, $rate, $control_rate, $capacity);

    Receive($wire)
        -> check :: PassportSourceCheck($state)
        -> to_linux :: Send($linux);

    // Errors that the AS's own routers send about stamped packets cross no external port.
    Receive($linux)
        -> leaving :: LinkControl(out)
        -> repair :: PassportRepair($state)
        -> strip :: PassportStrip($state)
        -> [1]to_wire;
    leaving[1] -> [0]to_wire;
    strip[1] -> [2]to_wire;
}
