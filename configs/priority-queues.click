// A port's output queues, in strict priority: control, then verified, then unverified.
// ports.click needs this file or weighted-queues.click before it.
//
// Inputs: 0 control, 1 verified, 2 unverified. The output is pulled.

elementclass OutputQueues {
    CAPACITY $capacity |

    scheduler :: PrioSched;

    input[0] -> control :: Queue($capacity) -> [0]scheduler;
    input[1] -> verified :: Queue($capacity) -> [1]scheduler;
    input[2] -> unverified :: Queue($capacity) -> [2]scheduler;
    scheduler -> output;
}
