// A port's best-effort queues, in strict priority: verified, then unverified.
// ports.click needs this file or weighted-queues.click before it.
//
// Inputs: 0 verified, 1 unverified. The output is pulled. Each queue holds CAPACITY packets.

elementclass OutputQueues {
    scheduler :: PrioSched;

    input[0] -> verified :: Queue(${CAPACITY-100}) -> [0]scheduler;
    input[1] -> unverified :: Queue(${CAPACITY-100}) -> [1]scheduler;
    scheduler -> output;
}
