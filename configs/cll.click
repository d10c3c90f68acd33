// The cryptographic link layer as one element, for cll-host.click and the like. STATE names a CLLState.
//
//     input 0   from the wire             output 0   to the stack
//     input 1   from the stack            output 1   to the wire, all but handshake frames
//     input 2   handshakes to check       output 2   handshakes that came for this host, unchecked
//                                         output 3   this host's handshakes, to the wire
//
// Handshakes have ports of their own because checking a signature is dear, and so they are what a flood goes
// for. A defence goes between output 2 and input 2, and its sending half behind output 3. Rollovers travel
// inside their sessions, and meet neither.

elementclass CLL {
    $state |

    send :: CLLSend($state);
    sort :: CLLSort($state);
    receive :: CLLReceive($state);
    leaving :: Classifier(12/88b50101, 12/88b50102, -);

    input[0] -> sort -> receive -> [0]output;
    sort[1] -> [2]output;
    input[2] -> receive;
    receive[1] -> leaving;

    input[1] -> send -> leaving;
    send[1] -> [0]output;

    leaving[0] -> [3]output;
    leaving[1] -> [3]output;
    leaving[2] -> [1]output;
}
