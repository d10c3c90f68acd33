// Counter-flooding: protects the link layer's handshakes against a flood of forged ones. It goes between the
// wire and the link layer, on every host of the LAN:
//
//     defence :: CounterFlooding(MTU 1500, VERIFY 50, PERIOD 55ms, DURATION 15302us, RATE 100Mbps);
//     FromDevice(eth0) -> [0]defence[0] -> receive :: CLLReceive(state) -> ...
//     ... send :: CLLSend(state) -> [1]defence[1] -> Queue(1000) -> ToDevice(eth0);
//     receive[1] -> [1]defence;
//
// MTU is the wire's. The other arguments are CounterFloodState's, and `passgate cll plan` works them out.

require(passgate);

elementclass CounterFlooding {
    MTU $mtu, __REST__ $settings |

    // What the receiving side hears tells the sending side whether to flood.
    state :: CounterFloodState(MTU $mtu, $settings);

    // From the wire. Under attack, only the handshakes with the most copies get through.
    input[0] -> receive :: CounterFloodReceive(state) -> [0]output;

    // To the wire. Under attack, our handshakes leave many times over. The Queue that follows should hold
    // a burst of 64 copies as well as the other traffic.
    input[1] -> send :: CounterFloodSend(state) -> [1]output;
}
